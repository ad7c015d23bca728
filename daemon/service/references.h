/* references.h: finds the names and artifacts that need stored values.
 *
 * A name references its values and ids while the values are stored. An artifact references what it
 * retains until that is erased, or until the artifact is released by a drop of its id. Every
 * function requires a transaction. */
#ifndef DAEMON_SERVICE_REFERENCES_H
#define DAEMON_SERVICE_REFERENCES_H

#include "daemon/service/call.h"

/* A holdout set can have millions of references, so a search stops after this many. */
constexpr size_t REFERENCES_MAX = 20;

struct references {
    struct list names, ids; /* Of struct slice, in the call's zone. */
    bool has_more;
};

static inline size_t references_count(const struct references *references)
{
    return references->names.count + references->ids.count;
}

/* Finds the references to `digest`, other than the array or artifact `excluded_seq` and the names
 * that the caller may not use. Fails if out of memory. */
[[nodiscard]] bool references_find(struct call *call, const struct digest *digest,
                                   int64_t excluded_seq, struct references *references);

/* Appends them as: array "a", score "b" and more. */
void references_append_to_message(const struct references *references, struct error *error);

/* Ends the references of a resolved `artifact`, unless it is already released. */
void references_release_artifact(struct call *call, const struct entry *artifact,
                                 struct slice note);

/* Sets `error` to a storage_failed that names the damaged values, their references and the remedy.
 */
void references_report_damage(struct call *call, const struct digest *digest, struct error *error);

#endif
