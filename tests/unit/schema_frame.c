#include <criterion/criterion.h>
#include <jansson.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include "schema/frame.h"
#include "schema/slice.h"

constexpr struct frame_limits DEFAULT_LIMITS = {MESSAGE_BYTES_DEFAULT, MESSAGE_ELEMENTS_MAX, 0};

struct scan_result {
    enum frame_event event;
    size_t consumed;
};

/* Scans `bytes` in chunks of at most `chunk_size`, up to the first event. */
static struct scan_result scan_in_chunks(struct frame_limits limits, struct slice bytes,
                                         size_t chunk_size)
{
    struct scan_result result = {FRAME_INCOMPLETE, 0};
    struct frame frame;

    frame_init(&frame, limits);
    while (result.event == FRAME_INCOMPLETE && result.consumed < bytes.size) {
        size_t remaining = bytes.size - result.consumed, consumed;
        result.event = frame_scan(&frame, bytes.bytes + result.consumed,
                                  remaining < chunk_size ? remaining : chunk_size, &consumed);
        result.consumed += consumed;
    }
    return result;
}

/* `hex` has the form "92-01-02". An invalid byte is appended, which the scanner must not
 * consume. */
static void expect_event(const char *hex, struct frame_limits limits,
                         enum frame_event expected_event)
{
    static const size_t chunk_sizes[] = {1, 2, 3, SIZE_MAX};
    unsigned char bytes[512];
    size_t size;

    cr_assert(OPENSSL_hexstr2buf_ex(bytes, sizeof bytes - 1, &size, hex, '-'), "%s", hex);
    bytes[size] = 0xc1;
    for (size_t i = 0; i < COUNT_OF(chunk_sizes); i++) {
        struct slice input = {(const char *)bytes, size + (expected_event != FRAME_INCOMPLETE)};
        struct scan_result result = scan_in_chunks(limits, input, chunk_sizes[i]);
        cr_expect(result.event == expected_event && result.consumed == size,
                  "%s in chunks of %zu: event %d after %zu bytes", hex, chunk_sizes[i],
                  (int)result.event, result.consumed);
    }
}

Test(frame, finds_the_end_of_every_encoding_in_the_conformance_suite)
{
    const char *path = "../shared/data/msgpack/msgpack-test-suite.json";
    json_error_t error;
    size_t count = 0;

    if (access(path, R_OK) != 0)
        cr_skip_test("%s is absent", path);
    json_t *suite = json_load_file(path, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    cr_assert(suite, "%s", error.text);
    for (void *group = json_object_iter(suite); group;
         group = json_object_iter_next(suite, group)) {
        const json_t *values = json_object_iter_value(group);
        for (size_t i = 0; i < json_array_size(values); i++) {
            const json_t *encodings = json_object_get(json_array_get(values, i), "msgpack");
            for (size_t j = 0; j < json_array_size(encodings); j++, count++)
                expect_event(json_string_value(json_array_get(encodings, j)), DEFAULT_LIMITS,
                             FRAME_COMPLETE);
        }
    }
    cr_expect_gt(count, 200);
    json_decref(suite);
}

Test(frame, stops_at_the_header_that_exceeds_a_limit)
{
    static const struct {
        const char *hex;
        struct frame_limits limits;
        enum frame_event event;
    } rows[] = {
        {"94-00-01-a1-61-90", {6, 4, 0}, FRAME_COMPLETE},
        {"94-00-01-a1-61-90", {5, 4, 0}, FRAME_TOO_LONG},
        {"94", {6, 3, 0}, FRAME_TOO_MANY_ELEMENTS},
        {"81-01-81-02-03", {9, 4, 0}, FRAME_COMPLETE},
        {"81-01-81", {9, 3, 0}, FRAME_TOO_MANY_ELEMENTS},
        {"c4-03", {5, 0, 0}, FRAME_INCOMPLETE},
        {"c4-04", {5, 0, 0}, FRAME_TOO_LONG},
        {"c6-ff-ff-ff-ff", {1 << 30, 9, 65536}, FRAME_TOO_LONG},
        {"c9-ff-ff-ff-ff", {1 << 30, 9, 0}, FRAME_TOO_LONG},
        {"db-ff-ff-ff-ff", {1 << 30, 9, 0}, FRAME_TOO_LONG},
        {"dd-ff-ff-ff-ff", {1 << 30, 1 << 25, 0}, FRAME_TOO_MANY_ELEMENTS},
        {"df-80-00-00-00", {1 << 30, 1 << 25, 0}, FRAME_TOO_MANY_ELEMENTS},
        {"c6-00-00-ff-ff", {1 << 30, 9, 65536}, FRAME_INCOMPLETE},
        {"c6-00-01-00-00", {1 << 30, 9, 65536}, FRAME_LARGE_BIN},
        {"c6-00-01-00-00", {1 << 30, 9, 0}, FRAME_INCOMPLETE},
        {"db-00-01-00-00", {1 << 30, 9, 65536}, FRAME_INCOMPLETE},
        {"c1", {9, 9, 0}, FRAME_MALFORMED},
        {"92-01-c1", {9, 9, 0}, FRAME_MALFORMED},
        {"a1-c1", {9, 9, 0}, FRAME_COMPLETE},
        {"92-90-80", {9, 9, 0}, FRAME_COMPLETE},
        {"91-91-91-91-91-91-91-91-91-91-91-91-91-91-91-91-00", {99, 99, 0}, FRAME_COMPLETE},
        {"91-91-91-91-91-91-91-91-91-91-91-91-91-91-91-91-90", {99, 99, 0}, FRAME_TOO_DEEP},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_event(rows[i].hex, rows[i].limits, rows[i].event);
}
