#include "daemon/ledger/cell.h"

#include <math.h>

#include "schema/adapter.h"

static const struct cell NULL_CELL = {.type = SQLITE_NULL};

static struct cell make_bytes_cell(int type, struct slice bytes)
{
    return bytes.bytes ? (struct cell){type, .bytes = bytes} : NULL_CELL;
}

static struct cell make_integer_cell(bool is_known, int64_t integer)
{
    return is_known ? (struct cell){SQLITE_INTEGER, .integer = integer} : NULL_CELL;
}

static struct cell make_real_cell(const struct optional_real *real)
{
    if (!real->is_known)
        return NULL_CELL;
    if (isnan(real->value)) /* SQLite would store a NaN as NULL. */
        return make_bytes_cell(SQLITE_BLOB,
                               (struct slice){(const char *)&real->value, sizeof(double)});
    return (struct cell){SQLITE_FLOAT, .real = real->value};
}

/* Returns nullptr if the value is absent. */
static const char *format_field(const struct field *field, const void *value,
                                struct short_string *buffer)
{
    const struct optional_shape *shape = value;
    const unsigned *number = value;

    if (field->type == FIELD_SHAPE ? !shape->is_known : *number == 0)
        return nullptr;
    if (field->type == FIELD_DTYPE)
        return dtype_get_name(*number);
    if (field->type == FIELD_ENUM)
        return field->enum_names->names[*number];
    *buffer = field->type == FIELD_SHAPE ? format_shape(&shape->value) : format_adapters(*number);
    return buffer->text;
}

struct cell cell_from_field(const struct field *field, const void *owner,
                            struct short_string *buffer)
{
    const void *value = field_get_address(field, owner);
    const struct optional_integer *optional = value;

    switch (field->type) {
    case FIELD_BYTES:
    case FIELD_REALS:
        return make_bytes_cell(SQLITE_BLOB, *(const struct slice *)value);
    case FIELD_DIGEST:
        return make_bytes_cell(SQLITE_BLOB, digest_get_bytes(value));
    case FIELD_BOOL:
        return make_integer_cell(*(const bool *)value, 1);
    case FIELD_COUNT:
        return make_integer_cell(*(const int64_t *)value != 0, *(const int64_t *)value);
    case FIELD_INTEGER:
    case FIELD_TIME:
        return make_integer_cell(optional->is_known, optional->value);
    case FIELD_REAL:
        return make_real_cell(value);
    case FIELD_SHAPE:
    case FIELD_DTYPE:
    case FIELD_ENUM:
    case FIELD_ADAPTERS:
        return make_bytes_cell(SQLITE_TEXT, slice_from_string(format_field(field, value, buffer)));
    default:
        return make_bytes_cell(SQLITE_TEXT, *(const struct slice *)value);
    }
}

static void store_integer(const struct field *field, void *value, int64_t integer)
{
    if (field->type == FIELD_BOOL)
        *(bool *)value = integer != 0;
    else if (field->type == FIELD_COUNT)
        *(int64_t *)value = integer;
    else if (field->type == FIELD_INTEGER || field->type == FIELD_TIME)
        *(struct optional_integer *)value = KNOWN_INTEGER(integer);
}

static void store_bytes(const struct field *field, void *value, struct slice bytes)
{
    struct optional_shape *shape = value;
    struct optional_real *real = value;
    struct digest *digest = value;

    if (field_is_slice(field)) {
        *(struct slice *)value = bytes;
    } else if (field->type == FIELD_DIGEST && bytes.size == DIGEST_BYTES) {
        digest->is_known = true;
        memcpy(digest->bytes, bytes.bytes, DIGEST_BYTES);
    } else if (field->type == FIELD_REAL && bytes.size == sizeof(double)) {
        real->is_known = true;
        memcpy(&real->value, bytes.bytes, sizeof(double));
    } else if (field->type == FIELD_SHAPE) {
        shape->is_known = shape_parse(bytes, &shape->value);
    } else if (field->type == FIELD_DTYPE) {
        *(enum dtype *)value = dtype_parse(bytes, nullptr);
    } else if (field->type == FIELD_ADAPTERS) {
        if (!adapters_parse(bytes, value))
            *(unsigned *)value = 0;
    } else if (field->type == FIELD_ENUM) {
        int index = slice_find_index(bytes, field->enum_names->names, field->enum_names->count);
        *(unsigned *)value = index < 0 ? 0 : (unsigned)index;
    }
}

void cell_store_in_field(const struct field *field, void *owner, struct cell cell)
{
    void *value = field_get_address(field, owner);

    if (cell.type == SQLITE_INTEGER)
        store_integer(field, value, cell.integer);
    else if (cell.type == SQLITE_FLOAT && field->type == FIELD_REAL)
        *(struct optional_real *)value = KNOWN_REAL(cell.real);
    else if (cell.type == SQLITE_TEXT || cell.type == SQLITE_BLOB)
        store_bytes(field, value, cell.bytes);
}

struct cell cell_read(sqlite3_stmt *row, int column)
{
    sqlite3_value *value = sqlite3_column_value(row, column);
    struct cell cell = {.type = sqlite3_value_type(value)};

    if (cell.type == SQLITE_INTEGER) {
        cell.integer = sqlite3_value_int64(value);
    } else if (cell.type == SQLITE_FLOAT) {
        cell.real = sqlite3_value_double(value);
    } else if (cell.type != SQLITE_NULL) {
        const char *bytes = sqlite3_value_blob(value);
        cell.bytes = bytes ? (struct slice){bytes, (size_t)sqlite3_value_bytes(value)}
                           : slice_from_string("");
    }
    return cell;
}

int cell_bind(sqlite3_stmt *statement, int parameter, struct cell cell)
{
    switch (cell.type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, parameter, cell.integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, parameter, cell.real);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(statement, parameter, cell.bytes.bytes, cell.bytes.size,
                                   SQLITE_STATIC, SQLITE_UTF8);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, parameter, cell.bytes.bytes, cell.bytes.size,
                                   SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, parameter);
    }
}

bool cell_equals(struct cell a, struct cell b)
{
    if (a.type != b.type || a.type == SQLITE_NULL)
        return a.type == b.type;
    return cell_is_number(&a) ? a.integer == b.integer : slice_equals(a.bytes, b.bytes);
}
