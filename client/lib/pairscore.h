/* pairscore.h: the client library for pairscored. Compatible with C99 or later, and with C++.
 *
 *     struct pairscore_error error;
 *     struct pairscore_result result;
 *     struct pairscore_pair pair = {.target = pairscore_vector(y, n),
 *                                   .prediction = pairscore_vector(p, n)};
 *     struct pairscore *client = pairscore_connect(NULL, &error);
 *
 *     if (client && pairscore_score(client, &pair, &result, &error))
 *         printf("%.17g, recorded as %s\n", result.score, result.id);
 *     else
 *         fprintf(stderr, "%s\n", error.message);
 *     pairscore_close(client);
 *
 * A client may be used by one thread at a time, and only in the process that connected it. Calls
 * block. They reconnect and retry idempotent requests, never raise SIGPIPE, and send array values
 * directly from the caller's memory. In every struct, a zero or NULL member means "unset". Strings
 * are UTF-8. */
#ifndef PAIRSCORE_H
#define PAIRSCORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct pairscore;         /* A connection to a daemon. */
struct pairscore_request; /* A method and its parameters. */
struct pairscore_value;   /* A result, or a value nested in one. */

/* Returns the version of this library, such as "0.1.0". */
const char *pairscore_version(void);

/* Errors */

/* The category of an error. The values are the exit statuses of the `pairscore` command. */
enum pairscore_fault {
    PAIRSCORE_REFUSED = 1, /* A contract refused the input, and the refusal was recorded. */
    PAIRSCORE_INVALID = 2, /* The request or the options are invalid or not permitted. */
    PAIRSCORE_FAILED = 3   /* The daemon, its storage or the connection failed. */
};

struct pairscore_error {
    enum pairscore_fault fault;
    /* A protocol error code, "no_ledger", "untrusted", "unavailable" or "timeout". Static. */
    const char *code;
    char message[2048]; /* The cause and the remedy. */
    /* The daemon's `details` map, or NULL. Valid until the next call on the client. */
    const struct pairscore_value *details;
};

/* Connecting */

/* Set at most one of `server` and `ledger`. The default is $PAIRSCORE_SERVER, then
 * $PAIRSCORE_LEDGER, then ./pairscore.db. For a ledger, the client connects to the daemon that
 * serves it, or starts one. An unreachable server is an error. */
struct pairscore_options {
    const char *server;     /* "unix:PATH" or "tls://HOST:PORT". */
    const char *ledger;     /* A file path. */
    bool existing;          /* Fail with "no_ledger" rather than create the ledger. */
    const char *ca_file;    /* Default: $PAIRSCORE_CA, then the system's CA certificates. */
    const char *token;      /* For TLS. */
    const char *token_file; /* If neither is set: $PAIRSCORE_TOKEN, then $PAIRSCORE_TOKEN_FILE. */
    double timeout_seconds; /* The inactivity timeout. Default: 600. */
};

/* Returns NULL on failure. `options` may be NULL, and is not referenced after the call. */
struct pairscore *pairscore_connect(const struct pairscore_options *options,
                                    struct pairscore_error *error);

/* Accepts NULL. Pending requests may or may not take effect. A local ledger that this client wrote
 * to is checkpointed, so that its database file contains those writes and can be copied. */
void pairscore_close(struct pairscore *client);

/* Scoring */

/* Values in C order and native byte order, or in `ref` the name of a stored array. Specify the
 * actual shape and dtype of the values, because the contract validates them. */
struct pairscore_array {
    const void *data;
    const char *dtype; /* NumPy's name, such as "float32". Default: "float64". */
    int ndim;
    int64_t shape[8];
    const char *ref;
};

/* One observation id per row. Set either `numbers` or `strings`. */
struct pairscore_ids {
    size_t count;
    const int64_t *numbers;
    const char *const *strings;
};

struct pairscore_label {
    const char *key, *value;
};

struct pairscore_pair {
    struct pairscore_array target, prediction, weights;
    struct pairscore_ids target_ids, prediction_ids;
    const char *metric; /* Default: "mse". */
    const char *adapt;  /* The adapters that may run, such as "column,widen". */
    const char *id;     /* Generated if NULL. The same id and pair return the first result. */
    const char *evaluation;
    const struct pairscore_label *labels;
    size_t label_count;
    const char *supersedes;
    bool retain;
};

struct pairscore_result {
    double score;     /* NaN on failure. */
    const char *code; /* NULL on success, otherwise an error code as in pairscore_error. */
    char id[513];     /* The id of the artifact or the recorded refusal, otherwise empty. */
};

/* Returns a float64 array of shape (count,) that borrows `values`. */
struct pairscore_array pairscore_vector(const double *values, size_t count);

/* Always sets *result. Returns true if it has a score; otherwise also sets *error. */
bool pairscore_score(struct pairscore *client, const struct pairscore_pair *pair,
                     struct pairscore_result *result, struct pairscore_error *error);

/* Scores `count` pairs with pipelined requests, and sets every result. A refused pair does not stop
 * the others; a PAIRSCORE_FAILED error does. Returns true if every pair has a score. Otherwise
 * *error is the first error, and has `details` only if it belongs to the last pair. */
bool pairscore_score_many(struct pairscore *client, const struct pairscore_pair *pairs,
                          size_t count, struct pairscore_result *results,
                          struct pairscore_error *error);

/* Calling any protocol method
 *
 * The builder functions return no errors: invalid use or an allocation failure is reported in place
 * of the reply. `key` is NULL inside a list. NULL strings and unset arrays are omitted. All
 * arguments are copied, except array values and numeric ids, which must remain valid until the
 * reply is received. */

struct pairscore_request *pairscore_request(const char *method);
void pairscore_put_text(struct pairscore_request *request, const char *key, const char *text);
void pairscore_put_integer(struct pairscore_request *request, const char *key, int64_t value);
void pairscore_put_real(struct pairscore_request *request, const char *key, double value);
void pairscore_put_bool(struct pairscore_request *request, const char *key, bool value);
void pairscore_put_array(struct pairscore_request *request, const char *key,
                         const struct pairscore_array *array);
/* For observation ids, and for the `groups` of `score`. */
void pairscore_put_ids(struct pairscore_request *request, const char *key,
                       const struct pairscore_ids *ids);
/* Copies a value from an earlier result, such as a part for `merge`. NULL is omitted. */
void pairscore_put_value(struct pairscore_request *request, const char *key,
                         const struct pairscore_value *value);
/* Adds every member of `pair` that is set, under its parameter name in `score` and `part`. */
void pairscore_put_pair(struct pairscore_request *request, const struct pairscore_pair *pair);
void pairscore_begin_list(struct pairscore_request *request, const char *key);
void pairscore_begin_map(struct pairscore_request *request, const char *key);
void pairscore_end(struct pairscore_request *request);

/* Takes ownership of `request` and queues it. It is written no later than pairscore_receive. */
void pairscore_send(struct pairscore *client, struct pairscore_request *request);

/* Waits for the reply to the oldest pending request. Returns a result for pairscore_free, or NULL
 * on failure. */
struct pairscore_value *pairscore_receive(struct pairscore *client, struct pairscore_error *error);

/* Sends `request` and receives its reply. Like the scoring functions, it fails if an earlier
 * request is pending. */
struct pairscore_value *pairscore_call(struct pairscore *client, struct pairscore_request *request,
                                       struct pairscore_error *error);

/* Frees a result and every value nested in it. Accepts NULL. */
void pairscore_free(struct pairscore_value *result);

/* Reading results
 *
 * Nil is represented as NULL. For NULL or a value of another type, each accessor returns NULL, 0,
 * false or NaN, so that calls can be nested. */

const struct pairscore_value *pairscore_get(const struct pairscore_value *map, const char *key);
size_t pairscore_count(const struct pairscore_value *list_or_map);
const struct pairscore_value *pairscore_at(const struct pairscore_value *list_or_map, size_t index);
const char *pairscore_key(const struct pairscore_value *map, size_t index);
const char *pairscore_text(const struct pairscore_value *value);
const void *pairscore_bytes(const struct pairscore_value *value, size_t *size);
int64_t pairscore_integer(const struct pairscore_value *value);
double pairscore_real(const struct pairscore_value *value);
bool pairscore_bool(const struct pairscore_value *value);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
