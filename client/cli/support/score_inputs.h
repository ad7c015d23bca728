/* score_inputs.h: the inputs of `score` and `diagnose`: a target, a prediction, and optional
 * weights, observation ids and groups. */
#ifndef CLIENT_CLI_SUPPORT_SCORE_INPUTS_H
#define CLIENT_CLI_SUPPORT_SCORE_INPUTS_H

#include "client/cli/support/invocation.h"
#include "client/formats/pairing.h"
#include "client/lib/pairscore.h"

/* The options that both commands accept. score_inputs_read also uses --weights, --group-by,
 * --metric and --adapt, if they are present. */
/* clang-format off */
#define SCORE_INPUT_OPTIONS                                                                     \
    {"target", "COLUMN", "column or key of the targets", false},                                \
    {"prediction", "COLUMN", "column or key of the predictions", false},                        \
    {"key", "A,B", "column or columns of observation ids in the files", false},                        \
    {"by-position", nullptr, "pair rows by position, even if their ids differ", false},    \
    {"target-ids", "INPUT", "observation ids of the targets, instead of --key", false},         \
    {"prediction-ids", "INPUT", "observation ids of the predictions, instead of --key", false}
/* clang-format on */

struct score_inputs {
    struct pairing pairing;
    const char *stored_names[PAIR_ARRAY_COUNT]; /* The NAME of an input specified as @NAME. */
    msgpack_zone *zone;
};

/* Reads the files that the operands and options name. Connects only to look up a stored array.
 * Exits on failure. */
void score_inputs_read(struct score_inputs *inputs, struct invocation *invocation);
void score_inputs_free(struct score_inputs *inputs);

/* Calls pairing_read with --key and --by-position. Exits on failure. */
void read_paired_files(struct pairing *pairing, const struct invocation *invocation,
                       msgpack_zone *zone);

/* Puts `ids` if they are present. The request borrows them until its reply is received. */
void put_ids(struct pairscore_request *request, const char *key, const struct ids *ids);

/* Puts every input that is present. The request borrows the values until its reply is received. */
void score_inputs_put(struct pairscore_request *request, const struct score_inputs *inputs);

#endif
