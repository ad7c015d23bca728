/* names.h: compares names, and selects a table's column or an archive's array by name. */
#ifndef CLIENT_FORMATS_NAMES_H
#define CLIENT_FORMATS_NAMES_H

#include "schema/error.h"
#include "schema/wire.h"

/* Whether two names are equal after trimming, Unicode case folding and collapsing whitespace. */
bool name_is_equivalent(struct slice a, struct slice b);

/* Orders names like memcmp. The result is 0 for equivalent names. */
int name_compare(struct slice a, struct slice b);

/* Whether `name` contains `substring`, after case folding and collapsing whitespace. */
bool name_contains(struct slice name, struct slice substring);

struct name_list {
    const char *noun;    /* For messages: "column" or "array". */
    struct slice *names; /* Empty for an unnamed item. */
    size_t count;
    bool *is_reserved; /* For each item: it was selected explicitly, or is a pandas index. */
};

/* Allocates `count` unnamed, unreserved items in `zone`. */
[[nodiscard]] bool name_list_init(struct name_list *list, const char *noun, size_t count,
                                  msgpack_zone *zone, struct error *error);

/* Sets *index to the item that `selector` denotes, and reserves it: the exact name, else an
 * equivalent name, else a position such as "#2". An absent `selector` denotes the only unreserved
 * item. The error message lists the names; the code is ERROR_NOT_FOUND if none matches. */
[[nodiscard]] bool name_list_select(const struct name_list *list, struct slice selector,
                                    size_t *index, struct error *error);

#endif
