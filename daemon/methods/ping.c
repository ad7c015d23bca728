/* ping: returns the daemon's versions, message size limit and clock. */
#include "daemon/methods/handler.h"
#include "schema/timestamp.h"
#include "schema/version.h"

struct ping_job {
    struct slice version;
    int64_t protocol, message_bytes_max;
    struct optional_integer now;
};

static bool finish_ping(struct call *call)
{
    struct ping_job *job = call->job;

    job->version = slice_from_string(RELEASE_VERSION);
    job->protocol = PROTOCOL_VERSION;
    job->message_bytes_max = (int64_t)*call->service->statistics.message_bytes_max;
    job->now = KNOWN_INTEGER(timestamp_get_current());
    return true;
}

static const struct field ping_result[] = {
    FIELD(struct ping_job, version, "version", NAME),
    FIELD(struct ping_job, protocol, "protocol", COUNT),
    FIELD(struct ping_job, message_bytes_max, "message_bytes_max", COUNT),
    FIELD(struct ping_job, now, "now", TIME),
};

const struct handler ping_handler = {
    .job_size = sizeof(struct ping_job),
    .result = {FIELDS(ping_result)},
    .executor = EXECUTOR_LOOP,
    .finish = finish_ping,
};
