#include "daemon/service/runtime.h"

#include <gmp.h>
#include <openssl/crypto.h>
#include <sleef.h>
#include <stdio.h>
#include <uv.h>

#include "daemon/base/buffer.h"
#include "daemon/base/log.h"
#include "daemon/base/utf8.h"
#include "daemon/ledger/entries.h"
#include "daemon/recovery/rules.h"
#include "revision.h"
#include "schema/version.h"

#ifdef __clang__
#define COMPILER __VERSION__
#else
#define COMPILER "GCC " __VERSION__
#endif

static void write_platform(struct json_writer *writer)
{
    uv_utsname_t system = {};
    char platform[sizeof system];

    uv_os_uname(&system);
    snprintf(platform, sizeof platform, "%s %s %s", system.sysname, system.release, system.machine);
    json_write_string(writer, platform);
}

static void write_library_versions(struct json_writer *writer)
{
    char sleef_version[32]; /* From the header, since the library does not report it. */

    snprintf(sleef_version, sizeof sleef_version, "%d.%d.%d", SLEEF_VERSION_MAJOR,
             SLEEF_VERSION_MINOR, SLEEF_VERSION_PATCHLEVEL);
    json_begin_object(writer);
    json_write_string(json_write_key(writer, "gmp"), gmp_version);
    json_write_string(json_write_key(writer, "libuv"), uv_version_string());
    json_write_string(json_write_key(writer, "msgpack-c"), msgpack_version());
    json_write_string(json_write_key(writer, "openssl"), OpenSSL_version(OPENSSL_VERSION_STRING));
    json_write_string(json_write_key(writer, "sleef"), sleef_version);
    json_write_string(json_write_key(writer, "sqlite"), ledger_get_sqlite_version());
    json_end_object(writer);
}

static void write_description(struct json_writer *writer, const struct metric_runtime *metric)
{
    json_begin_object(writer);
    json_write_string(json_write_key(writer, "version"), RELEASE_VERSION);
    json_write_string(json_write_key(writer, "code_revision"), CODE_REVISION);
    json_write_string(json_write_key(writer, "compiler"), COMPILER);
    write_platform(json_write_key(writer, "platform"));
    json_write_string(json_write_key(writer, "kernel"), metric->kernel);
    json_write_string(json_write_key(writer, "reference"), metric->reference);
    json_write_string(json_write_key(writer, "dtype_policy"), metric->dtype_policy);
    json_write_string(json_write_key(writer, "tolerance"), metric->tolerance);
    json_write_string(json_write_key(writer, "rules"), rules_get_name(RULES_REVISION).bytes);

    json_begin_object(json_write_key(writer, "release_controls"));
    json_write_integer(json_write_key(writer, "passed"), (int64_t)metric->controls_passed);
    json_write_integer(json_write_key(writer, "failed"), 0); /* Otherwise metric_init fails. */
    json_end_object(writer);

    write_library_versions(json_write_key(writer, "libraries"));
    json_end_object(writer);
}

bool runtime_init(struct runtime *runtime, const char *kernel, struct error *error)
{
    struct metric_runtime metric;
    struct buffer buffer = {};
    struct json_writer writer = buffer_make_json_writer(&buffer);

    if (!metric_init(kernel, &metric, error))
        return false;
    write_description(&writer, &metric);
    struct slice json = {buffer.bytes, buffer.size};
    bool succeeded = !buffer.has_failed && slice_is_valid_utf8(json) &&
                     slice_copy_to_buffer(json, runtime->json, sizeof runtime->json);
    buffer_free(&buffer);
    if (!succeeded)
        return fail(error, ERROR_INTERNAL,
                    "cannot encode the runtime description as JSON in less than %zu bytes",
                    sizeof runtime->json);

    struct digest digest = compute_sha256(runtime->json, json.size);
    memcpy(runtime->id, format_hex(digest.bytes, RUNTIME_ID_LENGTH / 2).text, sizeof runtime->id);
    log_event("pairscored %s (%s): %zu release controls passed on kernel %s", RELEASE_VERSION,
              CODE_REVISION, metric.controls_passed, metric.kernel);
    return true;
}

void runtime_store(const struct runtime *runtime, struct transaction *transaction)
{
    struct entry entry = {
        .kind = ENTRY_RUNTIME,
        .name = slice_from_string(runtime->id),
        .details = slice_from_string(runtime->json),
    };
    struct entry existing;

    if (!ledger_find_by_name(transaction, ENTRY_RUNTIME, entry.name,
                             ledger_reset_scratch_zone(transaction), &existing))
        ledger_append_or_fail(transaction, &entry);
}
