/* status: returns the state of the ledger and the statistics of the daemon. */
#include <uv.h>

#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/reclassify.h"
#include "schema/timestamp.h"
#include "schema/version.h"

struct method_summary {
    struct slice name;
    int64_t request_count, error_count;
    struct optional_real total_seconds, p50_seconds, p99_seconds;
};

struct status_job {
    struct optional_integer as_of;

    struct chain_head head;
    struct optional_real ahead_seconds; /* By how much the last entry is dated after the clock. */
    struct slice ledger_path;
    int64_t ledger_bytes, refusal_count;
    struct reason_counts counts, repaired;
    int64_t unresolved_count;

    struct slice version, runtime;
    bool retain;
    int64_t pid, connection_count, buffered_bytes;
    struct optional_real uptime_seconds;
    struct list methods; /* Of struct method_summary. */
};

static void count_repairs(struct transaction *transaction, struct status_job *job)
{
    ledger_count_replaced(transaction, job->repaired.by_reason);
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        enum status status = reason_get_status(reason);
        if (status == STATUS_VALID)
            job->repaired.by_reason[reason] = 0;
        else if (status && reason != REASON_RETRACTED)
            job->unresolved_count +=
                job->counts.by_reason[reason] - job->repaired.by_reason[reason];
    }
}

static bool read_ledger_status(struct call *call)
{
    struct status_job *job = call->job;
    const struct temporary_copy *copy = call->service->copy;
    struct chain_head initial_head = ledger_get_initial_head(call->service->ledger);
    struct entry head;

    ledger_count_by_reason(call->transaction, job->counts.by_reason);
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        if (!reason_get_status(reason))
            job->refusal_count += job->counts.by_reason[reason];
    count_repairs(call->transaction, job);
    int64_t ahead_microseconds =
        ledger_get_head(call->transaction).created_at - timestamp_get_current();
    job->ahead_seconds = KNOWN_REAL(
        ahead_microseconds > 0 ? (double)ahead_microseconds / MICROSECONDS_PER_SECOND : 0);
    int64_t head_seq = ledger_set_snapshot_time(call->transaction, job->as_of);
    if (ledger_find_by_seq(call->transaction, head_seq, call->zone, &head))
        job->head = (struct chain_head){head.seq, head.hash, head.created_at.value};
    if (copy && job->head.seq > initial_head.seq)
        job->head = initial_head;
    job->ledger_path =
        slice_from_string(copy ? copy->source.path : ledger_get_path(call->service->ledger));
    job->ledger_bytes = ledger_get_file_size(call->service->ledger);
    return true;
}

/* Runs as `finish`, because the statistics belong to the event loop thread. */
static bool collect_daemon_status(struct call *call)
{
    struct status_job *job = call->job;
    const struct statistics *statistics = &call->service->statistics;

    job->version = slice_from_string(RELEASE_VERSION);
    job->runtime = slice_from_string(call->service->runtime.json);
    job->retain = call->service->retain;
    job->pid = uv_os_getpid();
    job->uptime_seconds = KNOWN_REAL((double)(uv_hrtime() - statistics->start_time_ns) / 1e9);
    job->connection_count = (int64_t)*statistics->connection_count;
    job->buffered_bytes = (int64_t)*statistics->buffered_bytes;
    for (size_t i = 0; i < METHOD_COUNT; i++) {
        const struct method_counters *counters = &statistics->methods[i];
        if (counters->request_count == 0)
            continue;
        struct method_summary *summary = call_append_item(call, &job->methods, sizeof *summary);
        if (!summary)
            return false;
        *summary = (struct method_summary){
            .name = slice_from_string(methods[i].name),
            .request_count = counters->request_count,
            .error_count = counters->error_count,
            .total_seconds = KNOWN_REAL((double)counters->total_ns / 1e9),
            .p50_seconds = KNOWN_REAL(method_counters_get_quantile_seconds(counters, 0.5)),
            .p99_seconds = KNOWN_REAL(method_counters_get_quantile_seconds(counters, 0.99)),
        };
    }
    return true;
}

static const struct field status_params[] = {FIELD(struct status_job, as_of, "as_of", TIME_END)};

static const struct field method_summary_fields[] = {
    FIELD(struct method_summary, name, "method", NAME),
    FIELD(struct method_summary, request_count, "requests", COUNT),
    FIELD(struct method_summary, error_count, "errors", COUNT),
    FIELD(struct method_summary, total_seconds, "seconds", REAL),
    FIELD(struct method_summary, p50_seconds, "p50_seconds", REAL),
    FIELD(struct method_summary, p99_seconds, "p99_seconds", REAL),
};

static const struct field status_result[] = {
    FIELD(struct status_job, version, "version", NAME),
    FIELD(struct status_job, pid, "pid", COUNT),
    FIELD(struct status_job, ledger_path, "ledger", NOTE),
    FIELD(struct status_job, ledger_bytes, "ledger_bytes", COUNT),
    FIELD(struct status_job, head.seq, "entries", COUNT),
    FIELD(struct status_job, head.hash, "head", DIGEST),
    FIELD(struct status_job, ahead_seconds, "ahead_seconds", REAL),
    FIELD(struct status_job, uptime_seconds, "uptime_seconds", REAL),
    FIELD(struct status_job, retain, "retain", BOOL),
    FIELD(struct status_job, connection_count, "connections", COUNT),
    FIELD(struct status_job, buffered_bytes, "buffered_bytes", COUNT),
    FIELD(struct status_job, counts, "counts", REASON_COUNTS),
    FIELD(struct status_job, repaired, "repaired", REASON_COUNTS),
    FIELD(struct status_job, unresolved_count, "unresolved", COUNT),
    FIELD(struct status_job, refusal_count, "refusals", COUNT),
    FIELD(struct status_job, methods, "methods",
          RECORD_LIST(struct method_summary, method_summary_fields)),
    FIELD(struct status_job, runtime, "runtime", JSON),
};

const struct handler status_handler = {
    .job_size = sizeof(struct status_job),
    .params = {FIELDS(status_params)},
    .result = {FIELDS(status_result)},
    .executor = EXECUTOR_QUERY,
    .read = read_ledger_status,
    .finish = collect_daemon_status,
};
