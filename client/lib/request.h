/* request.h: builds a request directly in its wire encoding. Large arrays are not copied: the
 * request records where each one belongs, and it is written to the socket from the caller's memory.
 *
 * Build errors are sticky. The request_begin_value functions accept nullptr, which
 * pairscore_request returns if it is out of memory. */
#ifndef CLIENT_LIB_REQUEST_H
#define CLIENT_LIB_REQUEST_H

#include <sys/uio.h>

#include "client/lib/pairscore.h"
#include "schema/array.h"
#include "schema/method.h"

struct pairscore_request {
    struct pairscore_request *next; /* In the client's queue. */
    uint32_t msgid;
    const struct method *method;
    bool needs_id;           /* The method needs an `id`, and the caller has not added one. */
    const char *build_error; /* The first error. If it is set, the request is not sent. */
    bool is_too_large;       /* `size` exceeds the daemon's limit. */
    size_t size;             /* Of the whole message, including borrowed bytes. */

    msgpack_packer packer;
    msgpack_sbuffer copied_bytes;
    msgpack_sbuffer borrowed_buffers; /* An array of struct borrowed_buffer. */
    const char *borrowable_data;      /* The values of the array that is being packed. */
    int depth;
    struct container {
        size_t count_offset; /* In `copied_bytes`. The count is written when the container ends. */
        uint32_t count;
        bool is_map;
    } open_containers[MESSAGE_DEPTH_MAX - 2]; /* The envelope uses two nesting levels. */
};

/* Begins a map member, or a list item if `key` is nullptr. The caller packs exactly one value. */
msgpack_packer *request_begin_value(struct pairscore_request *request, const char *key);

/* Borrows the array's values. An absent array is omitted. */
void request_put_array(struct pairscore_request *request, const char *key,
                       const struct array *array);

/* Adds an adapter mask as a list of names. An empty mask is omitted. */
void request_put_adapters(struct pairscore_request *request, const char *key, unsigned adapters);

/* Generates an `id` if one is needed, closes the parameter map and sets the msgid. */
void request_finish(struct pairscore_request *request, uint32_t msgid);

/* Fills at most `capacity` iovecs with the message from byte `offset` on. Returns their count. */
size_t request_fill_iovecs(const struct pairscore_request *request, size_t offset,
                           struct iovec *iovecs, size_t capacity);

/* Accepts nullptr. */
void request_free(struct pairscore_request *request);

#endif
