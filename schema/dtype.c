#include "schema/dtype.h"

#include <ctype.h>
#include <strings.h>

static const struct {
    const char *name, *type_string;
    size_t item_size;
    const char *alias; /* Only if it is unambiguous between NumPy and PyTorch. */
} dtypes[DTYPE_COUNT] = {
    [DTYPE_NONE] = {"unknown", "", 0, nullptr},
    [DTYPE_FLOAT64] = {"float64", "<f8", 8, "double"},
    [DTYPE_FLOAT32] = {"float32", "<f4", 4, "single"},
    [DTYPE_FLOAT16] = {"float16", "<f2", 2, "half"},
    [DTYPE_BFLOAT16] = {"bfloat16", "bfloat16", 2, "bf16"},
    [DTYPE_INT8] = {"int8", "|i1", 1, nullptr},
    [DTYPE_INT16] = {"int16", "<i2", 2, "short"},
    [DTYPE_INT32] = {"int32", "<i4", 4, nullptr},
    [DTYPE_INT64] = {"int64", "<i8", 8, "long"},
    [DTYPE_UINT8] = {"uint8", "|u1", 1, nullptr},
    [DTYPE_UINT16] = {"uint16", "<u2", 2, nullptr},
    [DTYPE_UINT32] = {"uint32", "<u4", 4, nullptr},
    [DTYPE_UINT64] = {"uint64", "<u8", 8, nullptr},
    [DTYPE_BOOL] = {"bool", "|b1", 1, nullptr},
    [DTYPE_FLOAT128] = {"float128", "<f16", 16, "longdouble"},
    [DTYPE_COMPLEX64] = {"complex64", "<c8", 8, nullptr},
    [DTYPE_COMPLEX128] = {"complex128", "<c16", 16, nullptr},
    [DTYPE_STR] = {"str", "<U", 0, "string"},
    [DTYPE_BYTES] = {"bytes", "|S", 0, nullptr},
    [DTYPE_DATETIME] = {"datetime64", "<M", 0, nullptr},
    [DTYPE_TIMEDELTA] = {"timedelta64", "<m", 0, nullptr},
    [DTYPE_VOID] = {"void", "|V", 0, nullptr},
    [DTYPE_OBJECT] = {"object", "|O", 0, nullptr},
};

const char *dtype_get_name(enum dtype dtype)
{
    return dtypes[dtype].name;
}

const char *dtype_get_type_string(enum dtype dtype)
{
    return dtypes[dtype].type_string;
}

size_t dtype_get_item_size(enum dtype dtype)
{
    return dtypes[dtype].item_size;
}

bool dtype_is_float(enum dtype dtype)
{
    return dtype >= DTYPE_FLOAT64 && dtype <= DTYPE_BFLOAT16;
}

bool dtype_is_integer(enum dtype dtype)
{
    return dtype >= DTYPE_INT8 && dtype <= DTYPE_UINT64;
}

/* `code` is a type string without its byte order character, such as "f8". The length in a code such
 * as "U12" is ignored. */
static enum dtype find_by_type_code(const char *code)
{
    for (enum dtype dtype = DTYPE_FLOAT64; dtype < DTYPE_COUNT; dtype++) {
        const char *type_code = dtypes[dtype].type_string + 1;
        bool matches_letter =
            code[0] == type_code[0] && (!code[1] || isdigit((unsigned char)code[1]));
        bool is_match = dtypes[dtype].item_size ? strcmp(code, type_code) == 0 : matches_letter;
        if (is_match && dtype != DTYPE_BFLOAT16)
            return dtype;
    }
    return DTYPE_NONE;
}

static enum dtype find_by_name(const char *name)
{
    const char *last_dot = strrchr(name, '.');

    if (strcasecmp(name, "torch.float") == 0) /* Plain "float" is float64 in NumPy. */
        return DTYPE_FLOAT32;
    name = last_dot ? last_dot + 1 : name;
    for (enum dtype dtype = DTYPE_FLOAT64; dtype < DTYPE_COUNT; dtype++)
        if (strcasecmp(name, dtypes[dtype].name) == 0 ||
            (dtypes[dtype].alias && strcasecmp(name, dtypes[dtype].alias) == 0))
            return dtype;
    return DTYPE_NONE;
}

enum dtype dtype_parse(struct slice text, bool *is_big_endian)
{
    char buffer[48];
    char *name = buffer;

    if (!slice_copy_to_buffer(slice_trim(text), buffer, sizeof buffer))
        return DTYPE_NONE;
    char *first_quote = strchr(buffer, '\''), *last_quote = strrchr(buffer, '\'');
    if (first_quote != last_quote) {
        *last_quote = '\0';
        name = first_quote + 1;
    }
    if (is_big_endian)
        *is_big_endian = name[0] == '>';
    if (name[0] && strchr("<>|=", name[0]))
        return find_by_type_code(name + 1);
    enum dtype dtype = find_by_name(name);
    return dtype ? dtype : find_by_type_code(name);
}
