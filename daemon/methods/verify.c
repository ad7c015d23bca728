/* verify: audits the ledger, and checks that every derived status follows from its facts. Damage is
 * reported in the result, and is not an error. */
#include "daemon/base/log.h"
#include "daemon/ledger/audit.h"
#include "daemon/methods/handler.h"
#include "daemon/service/reclassify.h"
#include "daemon/service/references.h"

struct verify_job {
    struct digest expected_hash; /* An earlier head, which must be in the chain. */

    bool is_intact;
    struct chain_head head;
    struct audit audit;
    int64_t artifact_count;
    struct optional_integer damaged_seq;
    struct slice damaged_id, damage_message;
};

static void report_damage(struct call *call, struct verify_job *job)
{
    int64_t seq = job->audit.damaged_seq;
    struct entry entry;

    if (job->audit.damaged_values.is_known)
        references_report_damage(call, &job->audit.damaged_values, &job->audit.damage);
    job->damage_message = slice_from_string(job->audit.damage.message);
    job->damaged_seq = (struct optional_integer){seq != 0, seq};
    if (seq && ledger_find_by_seq(call->transaction, seq, call->zone, &entry) &&
        (entry.id.bytes ||
         ledger_find_by_seq(call->transaction, entry.subject_seq, call->zone, &entry)))
        job->damaged_id = entry.id;
    log_event("verify found damage: %s", job->audit.damage.message);
}

static bool verify_ledger(struct call *call)
{
    struct verify_job *job = call->job;
    struct classifier classifier = {.call = call};
    const struct audit *upgrade_audit = ledger_get_upgrade_damage(call->service->ledger);
    int64_t counts[REASON_COUNT];

    job->head = call->service->copy ? ledger_get_initial_head(call->service->ledger)
                                    : ledger_get_head(call->transaction);
    if (upgrade_audit)
        job->audit = *upgrade_audit;
    job->is_intact = !upgrade_audit &&
                     ledger_audit(call->transaction, &job->expected_hash, &job->audit) &&
                     audit_reasons(&classifier, &job->audit);
    if (job->is_intact) {
        ledger_count_by_reason(call->transaction, counts);
        for (enum reason reason = 0; reason < REASON_COUNT; reason++)
            job->artifact_count += reason_get_status(reason) ? counts[reason] : 0;
    }
    if (!job->is_intact && !ledger_has_failed(call->transaction))
        report_damage(call, job);
    return true;
}

static const struct field verify_params[] = {
    FIELD(struct verify_job, expected_hash, "head", DIGEST)};

static const struct field damage_fields[] = {
    FIELD(struct verify_job, damaged_seq, "seq", INTEGER),
    FIELD(struct verify_job, damaged_id, "id", NAME),
    FIELD(struct verify_job, audit.damaged_values, "sha256", DIGEST),
    FIELD(struct verify_job, damage_message, "message", NOTE),
};

static const struct record damage_record = {FIELDS(damage_fields),
                                            GUARD(struct verify_job, damage_message.size)};

static const struct field verify_result[] = {
    FIELD(struct verify_job, is_intact, "ok", BOOL),
    FIELD(struct verify_job, head.seq, "entries", COUNT),
    FIELD(struct verify_job, audit.array_count, "arrays", COUNT),
    FIELD(struct verify_job, artifact_count, "artifacts", COUNT),
    FIELD(struct verify_job, head.hash, "head", DIGEST),
    COMPUTED("damage", RECORD, .record = &damage_record),
};

const struct handler verify_handler = {
    .job_size = sizeof(struct verify_job),
    .params = {FIELDS(verify_params)},
    .result = {FIELDS(verify_result)},
    .executor = EXECUTOR_AUDIT,
    .read = verify_ledger,
};
