#include "client/cli/support/next_step.h"

#include "client/cli/support/member.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/suggest.h"

static constexpr size_t SUGGESTED_VERSIONS_MAX = 8;
static constexpr int64_t SAMPLED_ARTIFACTS_MAX = 1000;

bool suggest_version_registration(struct invocation *invocation, const struct reason_counts *counts)
{
    if (reason_counts_get_total(counts, "unknown_version") == 0)
        return false;
    struct pairscore_request *request = pairscore_request("artifact.list");
    const char *versions[SUGGESTED_VERSIONS_MAX + 1] = {};
    const struct pairscore_value *artifact;
    size_t version_count = 0;

    pairscore_put_text(request, "reason", "unknown_version");
    pairscore_put_integer(request, "limit", SAMPLED_ARTIFACTS_MAX);
    pairscore_put_bool(request, "newest", true);
    struct pairscore_value *page = call_method(invocation, request);
    for (size_t i = 0; (artifact = member_get_item(page, "artifacts", i)); i++) {
        const char *version = member_get_string(artifact, "metric_version");
        if (*version && version_count < SUGGESTED_VERSIONS_MAX &&
            slice_find_index(slice_from_string(version), versions, version_count) < 0)
            versions[version_count++] = version;
    }
    if (version_count > 0)
        suggest_command(invocation,
                        "Next, register the unknown versions. Use --unaffected for those whose "
                        "code could not broadcast",
                        "version add --affected", versions);
    pairscore_free(page);
    return version_count > 0;
}

void suggest_report(const struct invocation *invocation)
{
    suggest_command(invocation, "Next, write the report", "report -o report.html", nullptr);
}

void suggest_next_step(struct invocation *invocation, const struct reason_counts *counts)
{
    bool has_unknown_versions = suggest_version_registration(invocation, counts);

    if (reason_counts_get_total(counts, "recomputable") > 0)
        suggest_command(invocation,
                        has_unknown_versions ? "Then rescore the retained pairs"
                                             : "Next, rescore the retained pairs",
                        "recompute", nullptr);
    else if (has_unknown_versions)
        return;
    else if (reason_counts_get_total(counts, "valid") < reason_counts_get_total(counts, nullptr))
        suggest_command(invocation, "Next, list the scores that must not be published",
                        "list --status hold,quarantined", nullptr);
    else
        suggest_report(invocation);
}

void print_reclassification(struct invocation *invocation, const struct pairscore_value *result)
{
    struct reason_counts counts = {};
    char title[128];

    snprintf(title, sizeof title, "Related scores (%.30s reclassified)",
             member_format_count(result, "changed").text);
    reason_counts_add(&counts, result);
    reason_counts_print(&counts, title);
    suggest_next_step(invocation, &counts);
}
