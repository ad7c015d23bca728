/* score.c: the typed scoring functions of pairscore.h, implemented with generic requests. */
#include <stdio.h>

#include "client/lib/client.h"
#include "client/lib/request.h"
#include "schema/limits.h"
#include "schema/metric_name.h"

constexpr size_t IN_FLIGHT_MAX = 512;

static_assert(sizeof((struct pairscore_result){}.id) > NAME_BYTES_MAX,
              "the result must have capacity for any id");
static_assert(sizeof((struct pairscore_array){}.shape) == SHAPE_AXES_MAX * sizeof(int64_t),
              "the public shape must have SHAPE_AXES_MAX axes");

struct pairscore_array pairscore_vector(const double *values, size_t count)
{
    return (struct pairscore_array){.data = values, .ndim = 1, .shape = {(int64_t)count}};
}

static struct pairscore_request *build_score_request(const struct pairscore_pair *pair)
{
    struct pairscore_request *request = pairscore_request("score");

    pairscore_put_pair(request, pair);
    if (request && pair->metric && metric_name_is_all(slice_from_string(pair->metric)))
        request->build_error = "the metric `all` has several scores; use pairscore_call";
    return request;
}

static void fill_result(struct pairscore_result *result, const struct pairscore_value *artifact,
                        const struct pairscore_error *error)
{
    const char *id = pairscore_text(pairscore_get(artifact ? artifact : error->details, "id"));

    result->score = pairscore_real(pairscore_get(artifact, "score"));
    result->code = artifact ? nullptr : error->code;
    snprintf(result->id, sizeof result->id, "%s", id ? id : "");
}

bool pairscore_score_many(struct pairscore *client, const struct pairscore_pair *pairs,
                          size_t count, struct pairscore_result *results,
                          struct pairscore_error *error)
{
    struct pairscore_error last_error;
    bool should_send = client_check_idle(client, &last_error);
    size_t sent_count = 0, first_error_index = count;

    for (size_t i = 0; i < count; i++) {
        for (; should_send && sent_count < count && sent_count < i + IN_FLIGHT_MAX; sent_count++)
            pairscore_send(client, build_score_request(&pairs[sent_count]));
        struct pairscore_value *artifact =
            i < sent_count ? pairscore_receive(client, &last_error) : nullptr;
        fill_result(&results[i], artifact, &last_error);
        if (!artifact && first_error_index == count) {
            first_error_index = i;
            *error = last_error;
        }
        if (!artifact && last_error.fault == PAIRSCORE_FAILED)
            should_send = false;
        pairscore_free(artifact);
    }
    /* A later error reply may have freed the one that owned the details. */
    if (first_error_index + 1 < count)
        error->details = nullptr;
    return first_error_index == count;
}

bool pairscore_score(struct pairscore *client, const struct pairscore_pair *pair,
                     struct pairscore_result *result, struct pairscore_error *error)
{
    return pairscore_score_many(client, pair, 1, result, error);
}
