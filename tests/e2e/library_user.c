/* library_user.c: a C11 program that uses only the public interface of libpairscore.
 * test_library.py runs it in an empty directory. It exits at the first failed expectation. */
#include <math.h>
#include <pairscore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : report_failure(__LINE__, #condition))

static const double target[] = {1, 2, 3}, prediction[] = {2, 2, 1};
static struct pairscore *client;
static struct pairscore_error error;

static _Noreturn void report_failure(int line, const char *condition)
{
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, error.message);
    exit(1);
}

static bool equals(const char *text, const char *expected)
{
    return text && strcmp(text, expected) == 0;
}

static struct pairscore_pair make_pair(void)
{
    return (struct pairscore_pair){.target = pairscore_vector(target, 3),
                                   .prediction = pairscore_vector(prediction, 3)};
}

static int64_t get_status_integer(const char *key)
{
    struct pairscore_value *status = pairscore_call(client, pairscore_request("status"), &error);
    int64_t number = pairscore_integer(pairscore_get(status, key));

    EXPECT(status);
    pairscore_free(status);
    return number;
}

static void test_refusal_lists_required_adapters(void)
{
    const float column[3][1] = {{1}, {2}, {2}};
    struct pairscore_pair pair = make_pair();
    struct pairscore_result result;

    pair.prediction = (struct pairscore_array){column, "float32", 2, {3, 1}, NULL};
    EXPECT(!pairscore_score(client, &pair, &result, &error));
    EXPECT(error.fault == PAIRSCORE_REFUSED && equals(result.code, "bad_shape") &&
           isnan(result.score));
    EXPECT(equals(pairscore_text(pairscore_at(pairscore_get(error.details, "needs"), 1)), "widen"));
    EXPECT(equals(pairscore_text(pairscore_get(error.details, "id")), result.id));

    pair.adapt = "column,widen,align";
    pair.target_ids = (struct pairscore_ids){3, NULL, (const char *[]){"a", "b", "c"}};
    pair.prediction_ids = (struct pairscore_ids){3, NULL, (const char *[]){"c", "b", "a"}};
    pair.id = "named";
    pair.labels = (struct pairscore_label[]){{"model", "ridge"}};
    pair.label_count = 1;
    EXPECT(pairscore_score(client, &pair, &result, &error));
    EXPECT(result.score == 5.0 / 3 && !result.code && equals(result.id, "named"));
}

static void test_score_many_continues_after_errors(void)
{
    enum {
        PAIR_COUNT = 5000
    };
    static struct pairscore_pair pairs[PAIR_COUNT];
    static struct pairscore_result results[PAIR_COUNT];
    static double values[PAIR_COUNT];

    for (int i = 0; i < PAIR_COUNT; i++) {
        values[i] = i;
        pairs[i].target = pairscore_vector(values, 1);
        pairs[i].prediction = pairscore_vector(values + i, 1);
    }
    pairs[700].prediction = pairscore_vector(values, 2);
    pairs[701].prediction.dtype = "real";
    EXPECT(!pairscore_score_many(client, pairs, PAIR_COUNT, results, &error));
    EXPECT(equals(error.code, "length_mismatch") && equals(results[701].code, "bad_request"));
    for (int i = 0; i < PAIR_COUNT; i++)
        EXPECT(i == 700 || i == 701 ? isnan(results[i].score) : results[i].score == i * i);
}

static void test_pipelined_parts_merge(void)
{
    static const int64_t ids[] = {0, 1, 2};
    struct pairscore_request *merge = pairscore_request("merge");

    for (int i = 0; i < 3; i++) {
        struct pairscore_request *part = pairscore_request("part");

        pairscore_put_pair(
            part, &(struct pairscore_pair){.target = pairscore_vector(target + i, 1),
                                           .prediction = pairscore_vector(prediction + i, 1),
                                           .target_ids = {1, ids + i, NULL},
                                           .prediction_ids = {1, ids + i, NULL}});
        pairscore_send(client, part);
    }
    EXPECT(!pairscore_call(client, pairscore_request("ping"), &error));
    pairscore_begin_list(merge, "parts");
    for (int i = 0; i < 3; i++) {
        struct pairscore_value *part = pairscore_receive(client, &error);
        pairscore_put_value(merge, NULL, part);
        pairscore_free(part);
    }
    pairscore_end(merge);
    pairscore_put_integer(merge, "n", 3);
    struct pairscore_value *artifact = pairscore_call(client, merge, &error);
    EXPECT(pairscore_real(pairscore_get(artifact, "score")) == 5.0 / 3);
    EXPECT(pairscore_bool(pairscore_get(pairscore_get(artifact, "evidence"), "ids_checked")));
    pairscore_free(artifact);
}

static void test_groups_are_scored(void)
{
    static const char *const regions[] = {"north", "east", "north"};
    struct pairscore_request *request = pairscore_request("score");
    struct pairscore_pair pair = make_pair();

    pair.metric = "pinball@0.5";
    pairscore_put_pair(request, &pair);
    pairscore_put_ids(request, "groups", &(struct pairscore_ids){3, NULL, regions});
    struct pairscore_value *artifact = pairscore_call(client, request, &error);
    const struct pairscore_value *north = pairscore_at(pairscore_get(artifact, "groups"), 1);
    EXPECT(equals(pairscore_text(pairscore_get(north, "group")), "north"));
    EXPECT(pairscore_real(pairscore_get(north, "score")) == 0.75);
    pairscore_free(artifact);
}

static void test_all_is_rejected_for_one_result(void)
{
    struct pairscore_pair pair = make_pair();
    struct pairscore_result result;

    pair.metric = "all";
    EXPECT(!pairscore_score(client, &pair, &result, &error) && equals(result.code, "bad_request"));
}

static void test_invalid_requests_are_reported(void)
{
    struct pairscore_request *requests[4];

    for (int i = 0; i < 4; i++)
        requests[i] = pairscore_request("gate");
    pairscore_begin_list(requests[0], "ids");
    pairscore_end(requests[1]);
    pairscore_put_text(requests[2], NULL, "a member without a key");
    for (int depth = 0; depth < 40; depth++)
        pairscore_begin_map(requests[3], "deeper");
    for (int i = 0; i < 4; i++)
        EXPECT(!pairscore_call(client, requests[i], &error) && strstr(error.message, "not sent"));
    EXPECT(!pairscore_receive(client, &error) && error.fault == PAIRSCORE_INVALID);
    EXPECT(!pairscore_call(client, pairscore_request("no.such.method"), &error));
    EXPECT(equals(error.code, "unknown_method"));
}

static long get_peak_rss_kib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Zero pages that are only read do not count toward RSS, so a copy would increase the peak. */
static void test_large_arrays_are_not_copied(void)
{
    const size_t count = 8 << 20;
    double *zeros = calloc(count, sizeof *zeros);
    struct pairscore_pair pair = {.target = pairscore_vector(zeros, count),
                                  .prediction = pairscore_vector(zeros, count)};
    struct pairscore_result result;
    long initial_peak_kib = get_peak_rss_kib();

    EXPECT(pairscore_score(client, &pair, &result, &error) && result.score == 0);
    EXPECT(get_peak_rss_kib() - initial_peak_kib < 32 << 10);
    free(zeros);
}

/* The first write goes to a socket with no peer, and SIGPIPE has its default action. */
static void test_killed_daemon_is_restarted(void)
{
    struct pairscore_pair pair = make_pair();
    struct pairscore_result result;
    int64_t pid = get_status_integer("pid");

    EXPECT(pid > 1 && chdir("/") == 0 && kill((pid_t)pid, SIGKILL) == 0);
    usleep(100 * 1000);
    EXPECT(pairscore_score(client, &pair, &result, &error) && result.score == 5.0 / 3);
    EXPECT(get_status_integer("pid") != pid && get_status_integer("entries") > 5000);
}

int main(void)
{
    EXPECT(!pairscore_connect(&(struct pairscore_options){.existing = true}, &error));
    EXPECT(equals(error.code, "no_ledger"));
    client = pairscore_connect(NULL, &error);
    EXPECT(client);
    test_refusal_lists_required_adapters();
    test_score_many_continues_after_errors();
    test_pipelined_parts_merge();
    test_groups_are_scored();
    test_all_is_rejected_for_one_result();
    test_invalid_requests_are_reported();
    test_large_arrays_are_not_copied();
    test_killed_daemon_is_restarted();
    pairscore_close(client);
    return 0;
}
