/* log: returns one page of the events that changed an artifact's reason, in ledger order. */
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"

struct status_change {
    struct status_event event;
    struct slice id, supersedes;
    enum status previous_status;
    enum reason previous_reason;
};

struct log_job {
    int64_t after_seq, limit;

    struct list changes; /* Of struct status_change. */
    int64_t next;
};

/* Adds nothing if `event` did not change the reason. */
static bool add_change(struct call *call, const struct entry *event, msgpack_zone *scratch)
{
    struct log_job *job = call->job;
    struct entry previous = {.id = event->id}; /* The artifact just before the event. */

    ledger_set_snapshot_seq(call->transaction, event->seq - 1);
    if (event->subject_seq &&
        ledger_find_by_seq(call->transaction, event->subject_seq, scratch, &previous))
        ledger_resolve_artifact(call->transaction, scratch, &previous);
    ledger_set_snapshot_seq(call->transaction, INT64_MAX);
    if (previous.reason == event->reason)
        return true;

    struct status_change *change = call_append_item(call, &job->changes, sizeof *change);
    if (!change)
        return false;
    *change = (struct status_change){
        .id = previous.id,
        .previous_status = previous.status,
        .previous_reason = previous.reason,
        .supersedes = event->supersedes,
    };
    return status_event_init(call, event, &change->event) && call_copy_string(call, &change->id) &&
           call_copy_string(call, &change->supersedes);
}

static bool read_changes(struct call *call)
{
    struct log_job *job = call->job;
    int64_t head_seq = ledger_get_head(call->transaction).seq;
    struct entry event;

    if (!call_check_page_size(call, &job->limit))
        return false;
    for (job->next = job->after_seq; job->changes.count < (size_t)job->limit;
         job->next = event.seq) {
        msgpack_zone *scratch = ledger_reset_scratch_zone(call->transaction);
        if (!ledger_find_next_status(call->transaction, job->next, scratch, &event)) {
            job->next = head_seq > job->next ? head_seq : job->next;
            break;
        }
        if (!add_change(call, &event, scratch))
            return false;
    }
    return true;
}

static const struct field log_params[] = {
    FIELD(struct log_job, after_seq, "after", COUNT),
    FIELD(struct log_job, limit, "limit", COUNT),
};

static const struct field change_fields[] = {
    FIELD(struct status_change, id, "id", NAME),
    STATUS_EVENT_FIELDS(struct status_change),
    FIELD(struct status_change, previous_status, "previous_status", STATUS_ENUM),
    FIELD(struct status_change, previous_reason, "previous_reason", REASON_ENUM),
    FIELD(struct status_change, supersedes, "supersedes", NAME),
};

static const struct field log_result[] = {
    FIELD(struct log_job, changes, "events", RECORD_LIST(struct status_change, change_fields)),
    FIELD(struct log_job, next, "next", COUNT),
};

const struct handler log_handler = {
    .job_size = sizeof(struct log_job),
    .params = {FIELDS(log_params)},
    .result = {FIELDS(log_result)},
    .executor = EXECUTOR_QUERY,
    .read = read_changes,
};
