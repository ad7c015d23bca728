/* Parsing and formatting of shapes, dtypes, adapters, doubles and error messages. */
#include <criterion/criterion.h>
#include <math.h>

#include "schema/adapter.h"
#include "schema/dtype.h"
#include "schema/error.h"
#include "schema/shape.h"

Test(shape, parses_valid_notations_and_rejects_invalid_ones)
{
    static const struct {
        const char *input, *expected;
    } rows[] = {
        {"[3,1]", "(3, 1)"},
        {" ( 3 , 1 ) ", "(3, 1)"},
        {"(3,)", "(3,)"},
        {"3", "(3,)"},
        {"3x1", "(3, 1)"},
        {"(2L,)", "(2,)"},
        {"()", "()"},
        {"torch.Size([3, 1])", "(3, 1)"},
        {"torch.Size([])", "()"},
        {"(None, 1)", "(-1, 1)"},
        {"[-1]", "(-1,)"},
        {"[1,2,3,4,5,6,7,8]", "(1, 2, 3, 4, 5, 6, 7, 8)"},
        {"[1,2,3,4,5,6,7,8,9]", "invalid"},
        {"", "invalid"},
        {"(3, -1)", "invalid"},
        {"(-2,)", "invalid"},
        {"(3 1)", "invalid"},
        {"(3,,1)", "invalid"},
        {"(3.5,)", "invalid"},
        {"(3, 1]", "invalid"},
        {"(n, 1)", "invalid"},
        {"(99999999999999999999,)", "invalid"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct shape shape;
        struct short_string actual = {"invalid"};
        if (shape_parse(slice_from_string(rows[i].input), &shape))
            actual = format_shape(&shape);
        cr_expect_str_eq(actual.text, rows[i].expected, "%s: %s", rows[i].input, actual.text);
    }
}

Test(shape, element_count_fails_instead_of_overflowing)
{
    static const struct {
        struct shape shape;
        bool is_valid;
        uint64_t count;
    } rows[] = {
        {{0, {}}, true, 1},
        {{2, {3, 0}}, true, 0},
        {{1, {(INT64_C(1) << 60) - 1}}, true, (UINT64_C(1) << 60) - 1},
        {{1, {INT64_C(1) << 60}}, false, 0},
        {{2, {INT64_C(1) << 32, INT64_C(1) << 32}}, false, 0},
        {{1, {AXIS_ANY}}, false, 0},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        uint64_t count;
        bool is_valid = shape_count_elements(&rows[i].shape, &count);
        cr_expect(is_valid == rows[i].is_valid && (!is_valid || count == rows[i].count), "row %zu",
                  i);
    }
}

Test(dtype, parses_numpy_and_torch_names)
{
    static const struct {
        const char *input;
        enum dtype dtype;
        bool is_big_endian;
    } rows[] = {
        {"float32", DTYPE_FLOAT32, false},
        {" Float32 ", DTYPE_FLOAT32, false},
        {"torch.float32", DTYPE_FLOAT32, false},
        {"torch.float", DTYPE_FLOAT32, false},
        {"dtype('float32')", DTYPE_FLOAT32, false},
        {"<class 'numpy.float64'>", DTYPE_FLOAT64, false},
        {"double", DTYPE_FLOAT64, false},
        {"torch.bfloat16", DTYPE_BFLOAT16, false},
        {"<f2", DTYPE_FLOAT16, false},
        {"f4", DTYPE_FLOAT32, false},
        {">f8", DTYPE_FLOAT64, true},
        {"dtype('>i4')", DTYPE_INT32, true},
        {"|u1", DTYPE_UINT8, false},
        {"<u8", DTYPE_UINT64, false},
        {"<U8", DTYPE_STR, false},
        {"<M8[ns]", DTYPE_DATETIME, false},
        {"|O", DTYPE_OBJECT, false},
        {"float", DTYPE_NONE, false}, /* float64 in NumPy, float32 in PyTorch. */
        {"int", DTYPE_NONE, false},
        {"<f3", DTYPE_NONE, false},
        {"<", DTYPE_NONE, false},
        {"", DTYPE_NONE, false},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        bool is_big_endian = false;
        enum dtype dtype = dtype_parse(slice_from_string(rows[i].input), &is_big_endian);
        cr_expect(dtype == rows[i].dtype && is_big_endian == rows[i].is_big_endian, "%s: %s",
                  rows[i].input, dtype_get_name(dtype));
    }
    for (enum dtype dtype = DTYPE_FLOAT64; dtype < DTYPE_COUNT; dtype++) {
        cr_expect_eq(dtype_parse(slice_from_string(dtype_get_name(dtype)), nullptr), dtype);
        cr_expect_eq(dtype_parse(slice_from_string(dtype_get_type_string(dtype)), nullptr), dtype);
    }
}

Test(adapter, parses_names_and_revisions)
{
    static const struct {
        const char *input, *expected;
    } rows[] = {
        {"", ""},
        {"Widen; column", "column,widen"},
        {"align,align", "align"},
        {"explicit-column-vector-adapter-v1", "column"},
        {"column,squeeze", "invalid"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        unsigned adapters;
        struct short_string actual = {"invalid"};
        if (adapters_parse(slice_from_string(rows[i].input), &adapters))
            actual = format_adapters(adapters);
        cr_expect_str_eq(actual.text, rows[i].expected, "%s: %s", rows[i].input, actual.text);
    }
}

Test(format, doubles_match_python_repr)
{
    static const struct {
        double value;
        const char *expected;
    } rows[] = {
        {0.1, "0.1"},
        {2, "2.0"},
        {-0.0, "-0.0"},
        {1e22, "1e+22"},
        {5.0 / 3, "1.6666666666666667"},
        {0.1 + 0.2, "0.30000000000000004"},
        {0x1p-1074, "5e-324"},
        {0x1p-1022, "2.2250738585072014e-308"},
        {0x1.fffffffffffffp1023, "1.7976931348623157e+308"},
        {-INFINITY, "-inf"},
        {NAN, "nan"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct short_string actual = format_double(rows[i].value);
        cr_expect_str_eq(actual.text, rows[i].expected);
    }
}

Test(error, truncates_message_at_utf8_boundary)
{
    for (int prefix_size = 0; prefix_size < 3; prefix_size++) {
        struct error error;
        error_set(&error, ERROR_BAD_REQUEST, "%*s", prefix_size, "");
        for (size_t i = 0; i < sizeof error.message; i++)
            error_append(&error, "€");
        size_t size = strlen(error.message);
        cr_expect(size > sizeof error.message - 8 &&
                      (size - (size_t)prefix_size) % strlen("€") == 0,
                  "%zu bytes after a prefix of %d bytes", size, prefix_size);
    }
}
