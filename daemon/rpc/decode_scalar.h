/* decode_scalar.h: decodes the field types that contain no other field. Each function fails the
 * call with a message to which the caller adds the field's name. Results borrow from the object
 * and the call's zone. */
#ifndef DAEMON_RPC_DECODE_SCALAR_H
#define DAEMON_RPC_DECODE_SCALAR_H

#include "daemon/service/operand.h"
#include "daemon/service/scoring.h"

#define fail_bad_request(call, ...) call_fail(call, ERROR_BAD_REQUEST, __VA_ARGS__)

[[nodiscard]] bool fail_wrong_type(struct call *call, const char *expected,
                                   const msgpack_object *object);

/* The items of a list; any other value counts as a list of one item. */
msgpack_object_array get_list_items(const msgpack_object *object);

[[nodiscard]] bool decode_text(struct call *call, const msgpack_object *object, size_t size_max,
                               struct slice *text);
[[nodiscard]] bool decode_name(struct call *call, const msgpack_object *object, struct slice *name);
[[nodiscard]] bool decode_count(struct call *call, const msgpack_object *object, int64_t *count);
[[nodiscard]] bool decode_double(struct call *call, const msgpack_object *object,
                                 struct optional_real *result);
[[nodiscard]] bool decode_time(struct call *call, const msgpack_object *object, bool is_range_end,
                               struct optional_integer *time);
[[nodiscard]] bool decode_shape(struct call *call, const msgpack_object *object,
                                struct optional_shape *shape);
[[nodiscard]] bool decode_dtype(struct call *call, const msgpack_object *object, enum dtype *dtype);
[[nodiscard]] bool decode_digest(struct call *call, const msgpack_object *object,
                                 struct digest *digest);
[[nodiscard]] bool decode_enum(struct call *call, const struct enum_names *names,
                               const msgpack_object *object, unsigned *value);
[[nodiscard]] bool decode_adapters(struct call *call, const msgpack_object *object,
                                   unsigned *adapters);
[[nodiscard]] bool decode_metric_selection(struct call *call, const msgpack_object *object,
                                           struct metric_selection *selection);
[[nodiscard]] bool decode_labels(struct call *call, const msgpack_object *object,
                                 struct slice *stored);
[[nodiscard]] bool decode_operand(struct call *call, const msgpack_object *object,
                                  struct operand *operand);

#endif
