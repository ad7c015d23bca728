#include "client/formats/parquet/query.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* DuckDB's package has no header, so this file declares the part of its stable C API that it uses.
 * Handles are `void *`, and a function that returns `int` returns 0 on success. */
struct duckdb_result {
    void *opaque[6];
};

union duckdb_string {
    struct {
        uint32_t size;
        char inline_bytes[12]; /* Used if the string fits. */
    };
    struct {
        char size_and_prefix[8];
        const char *bytes;
    };
};

#define FOR_EACH_FUNCTION(F)                                                          \
    F(int, create_config, void **config)                                              \
    F(int, set_config, void *config, const char *name, const char *value)             \
    F(void, destroy_config, void **config)                                            \
    F(int, open_ext, const char *path, void **database, void *config, char **message) \
    F(int, connect, void *database, void **connection)                                \
    F(void, disconnect, void **connection)                                            \
    F(int, prepare, void *connection, const char *sql, void **statement)              \
    F(const char *, prepare_error, void *statement)                                   \
    F(void, destroy_prepare, void **statement)                                        \
    F(int, execute_prepared_streaming, void *statement, struct duckdb_result *result) \
    F(const char *, result_error, struct duckdb_result *result)                       \
    F(uint64_t, column_count, struct duckdb_result *result)                           \
    F(void, destroy_result, struct duckdb_result *result)                             \
    F(void *, fetch_chunk, struct duckdb_result result)                               \
    F(uint64_t, data_chunk_get_size, void *chunk)                                     \
    F(void *, data_chunk_get_vector, void *chunk, uint64_t column)                    \
    F(void, destroy_data_chunk, void **chunk)                                         \
    F(void *, vector_get_data, void *vector)                                          \
    F(uint64_t *, vector_get_validity, void *vector)

static struct {
#define DECLARE_FUNCTION(result_type, name, ...) result_type (*name)(__VA_ARGS__);
    FOR_EACH_FUNCTION(DECLARE_FUNCTION)
    void *database; /* In memory, and open until the process exits. */
} duckdb;

/* Relative to the executable's directory: in a build directory, and after `make install`. */
static const char *const library_paths[] = {"duckdb/libduckdb.so", "../lib/pairscore/libduckdb.so"};

static const struct {
    const char *name, *value;
} settings[] = {
    {"autoinstall_known_extensions", "false"},
    {"autoload_known_extensions", "false"},
    /* The cache is keyed by path, and /proc/self/fd/N names different files in turn. */
    {"enable_external_file_cache", "false"},
    {"temp_directory", ""}, /* The default is .tmp in the working directory. */
    /* No threads, whose buffers would grow with the number of cores. */
    {"threads", "1"},
    {"async_threads", "0"},
};

static void *load_library(struct error *error)
{
    char executable[PATH_MAX] = {}, path[2 * PATH_MAX];
    const char *slash = readlink("/proc/self/exe", executable, sizeof executable - 1) > 0
                            ? strrchr(executable, '/')
                            : nullptr;

    error_set(error, ERROR_BAD_REQUEST, "reading Parquet requires the DuckDB library");
    for (size_t i = 0; slash && i < COUNT_OF(library_paths); i++) {
        snprintf(path, sizeof path, "%.*s/%s", (int)(slash - executable), executable,
                 library_paths[i]);
        if (access(path, F_OK) != 0)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the kernel supplies the path. */
        void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
        if (library)
            return library;
        error_append(error, " (%s)", dlerror());
    }
    error_append(error, "; in pairscore's source directory, run `make duckdb` for a built program "
                        "or `make install` for an installed one");
    return nullptr;
}

/* The lines after the first quote the SQL. */
static bool fail_query(const char *message, struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST,
                "cannot decode the Parquet data (%.*s); copy or save the file again",
                message ? (int)strcspn(message, "\n") : 0, message ? message : "");
}

static bool stream_result(struct duckdb_result *result, query_chunk_handler *handle_chunk,
                          void *context, struct error *error)
{
    size_t column_count = duckdb.column_count(result);
    struct query_vector *vectors = calloc(column_count, sizeof *vectors);
    bool ok = vectors || fail_out_of_memory(error);

    for (void *chunk; ok && (chunk = duckdb.fetch_chunk(*result));) {
        for (size_t i = 0; i < column_count; i++) {
            void *vector = duckdb.data_chunk_get_vector(chunk, i);
            vectors[i] = (struct query_vector){duckdb.vector_get_data(vector),
                                               duckdb.vector_get_validity(vector)};
        }
        ok = handle_chunk(context, vectors, duckdb.data_chunk_get_size(chunk), error);
        duckdb.destroy_data_chunk(&chunk);
    }
    free(vectors);
    /* A failed fetch is indistinguishable from the end of the result. */
    return ok && (!duckdb.result_error(result) || fail_query(duckdb.result_error(result), error));
}

static bool run_sql(const char *sql, query_chunk_handler *handle_chunk, void *context,
                    struct error *error)
{
    void *connection = nullptr, *statement = nullptr;
    struct duckdb_result result = {};
    bool ok;

    if (duckdb.connect(duckdb.database, &connection) != 0)
        return fail_out_of_memory(error);
    if (duckdb.prepare(connection, sql, &statement) != 0)
        ok = fail_query(duckdb.prepare_error(statement), error);
    else if (duckdb.execute_prepared_streaming(statement, &result) != 0)
        ok = fail_query(duckdb.result_error(&result), error);
    else
        ok = !handle_chunk || stream_result(&result, handle_chunk, context, error);
    duckdb.destroy_result(&result);
    duckdb.destroy_prepare(&statement);
    duckdb.disconnect(&connection);
    return ok;
}

static bool open_database(struct error *error)
{
    void *library = load_library(error), *config = nullptr;

    if (!library)
        return false;
#define RESOLVE_FUNCTION(result_type, name, ...)          \
    if (!(duckdb.name = dlsym(library, "duckdb_" #name))) \
        return fail(error, ERROR_INTERNAL, "%s", dlerror());
    FOR_EACH_FUNCTION(RESOLVE_FUNCTION)

    bool ok = duckdb.create_config(&config) == 0;
    for (size_t i = 0; ok && i < COUNT_OF(settings); i++)
        ok = duckdb.set_config(config, settings[i].name, settings[i].value) == 0;
    ok = ok && duckdb.open_ext(nullptr, &duckdb.database, config, nullptr) == 0;
    duckdb.destroy_config(&config);
    if (!ok)
        return fail(error, ERROR_INTERNAL, "cannot open an in-memory DuckDB database");
    /* The default is the local zone. This setting does not exist until the database is open. */
    return run_sql("SET GLOBAL TimeZone = 'UTC'", nullptr, nullptr, error);
}

/* DuckDB never sees `path`, in which it would expand patterns, "~" and URL schemes, and would take
 * a parent directory such as "y=5" for the value of column y. */
bool query_file(const char *columns, const char *table_function, const char *path,
                query_chunk_handler *handle_chunk, void *context, struct error *error)
{
    char *sql = nullptr;

    if (!duckdb.database && !open_database(error))
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail(error, ERROR_BAD_REQUEST, "%s", strerror(errno));
    bool ok = columns && asprintf(&sql, "SELECT %s FROM %s('/proc/self/fd/%d')", columns,
                                  table_function, descriptor) >= 0
                  ? run_sql(sql, handle_chunk, context, error)
                  : fail_out_of_memory(error);
    free(sql);
    close(descriptor);
    return ok;
}

struct slice query_get_text(struct query_vector vector, size_t row)
{
    const union duckdb_string *string = (const union duckdb_string *)vector.values + row;

    if (query_is_null(vector, row))
        return (struct slice){};
    return (struct slice){string->size <= sizeof string->inline_bytes ? string->inline_bytes
                                                                      : string->bytes,
                          string->size};
}

const char *query_format(msgpack_zone *zone, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        return nullptr;
    const char *copy = zone_copy_slice(zone, (struct slice){text, (size_t)size}).bytes;
    free(text);
    return copy;
}

const char *query_quote_text(msgpack_zone *zone, struct slice text)
{
    char *digits = zone_allocate(zone, text.size + 1, 2);

    if (!digits)
        return nullptr;
    digits[0] = '\0';
    for (size_t i = 0; i < text.size; i++)
        snprintf(digits + 2 * i, 3, "%02x", (unsigned char)text.bytes[i]);
    return query_format(zone, "decode(unhex('%s'))", digits);
}

const char *query_join(msgpack_zone *zone, const char *const *fragments, size_t count)
{
    size_t size = 1;

    for (size_t i = 0; i < count; i++) {
        if (!fragments[i])
            return nullptr;
        size += strlen(fragments[i]) + 1;
    }
    char *text = zone_allocate(zone, size, 1), *end = text;
    if (!text)
        return nullptr;
    *text = '\0';
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), fragments[i]);
    return text;
}
