/* array_input.h: reads arrays from files, and splits an array into batches of rows. An unreadable
 * input exits with EXIT_USAGE. */
#ifndef CLIENT_CLI_SUPPORT_ARRAY_INPUT_H
#define CLIENT_CLI_SUPPORT_ARRAY_INPUT_H

#include "client/cli/support/invocation.h"
#include "client/formats/input.h"

/* The results are allocated in `zone`. Paths are relative to the working directory. */
void read_input_files(struct input *inputs, size_t count, msgpack_zone *zone);
struct array read_input_array(const char *spec, msgpack_zone *zone);

/* Returns the number of rows per batch. It depends only on the row width and the daemon's message
 * limit, so that `list --input` can reproduce the digests of the batches that `score` sent. */
int64_t get_batch_row_count(struct invocation *invocation, const struct array *array);

/* Returns a view of at most `row_count` rows. The view of an absent array is absent. */
struct array slice_array_rows(const struct array *array, int64_t first_row, int64_t row_count);

#endif
