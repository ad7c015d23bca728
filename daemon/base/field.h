/* field.h: tables that describe structs.
 *
 * One table per record drives its decoding and encoding (rpc/) and its binding, reading and
 * hashing (ledger/). In every type, all-zero memory means that the value is absent. */
#ifndef DAEMON_BASE_FIELD_H
#define DAEMON_BASE_FIELD_H

#include "schema/array.h"
#include "schema/digest.h"

struct optional_integer {
    bool is_known;
    int64_t value;
};

struct optional_real {
    bool is_known;
    double value;
};

struct optional_shape {
    bool is_known;
    struct shape value;
};

#define KNOWN_INTEGER(value) ((struct optional_integer){true, value})
#define KNOWN_REAL(value) ((struct optional_real){true, value})
#define KNOWN_SHAPE(value) ((struct optional_shape){true, value})

/* The known properties of an array, without its values. */
struct array_metadata {
    struct optional_shape shape;
    enum dtype dtype;
    struct digest sha256;
};

/* Compares the digests and dtypes, and ignores the shapes. */
static inline bool array_metadata_has_same_values(const struct array_metadata *a,
                                                  const struct array_metadata *b)
{
    return digest_equals(&a->sha256, &b->sha256) && a->dtype == b->dtype;
}

struct list {
    void *items;
    size_t count;
};

/* Each comment gives the C type of the struct member. */
enum field_type {
    FIELD_NAME,     /* struct slice: not empty, at most NAME_BYTES_MAX. */
    FIELD_NOTE,     /* struct slice: at most NOTE_BYTES_MAX. */
    FIELD_BYTES,    /* struct slice. */
    FIELD_JSON,     /* struct slice of JSON text, encoded on the wire as the parsed value. */
    FIELD_LABELS,   /* struct slice in the format of labels.h, encoded as a map. */
    FIELD_BOOL,     /* bool. */
    FIELD_COUNT,    /* int64_t, not negative. */
    FIELD_INTEGER,  /* struct optional_integer, not negative. */
    FIELD_TIME,     /* struct optional_integer: the first microsecond of the time range. */
    FIELD_TIME_END, /* struct optional_integer: the last microsecond of the time range. */
    FIELD_REAL,     /* struct optional_real. */
    FIELD_REALS,    /* struct slice of doubles. */
    FIELD_SHAPE,    /* struct optional_shape. */
    FIELD_DTYPE,    /* enum dtype. */
    FIELD_DIGEST,   /* struct digest. */
    FIELD_ADAPTERS, /* unsigned: a mask of enum adapter. */
    FIELD_ENUM,     /* An enum based on unsigned, with the names in `enum_names`. */

    /* These occur only in parameters and results, not in the ledger. */
    FIELD_PACKED,    /* struct slice: one value that is already encoded as MessagePack. */
    FIELD_ARRAY,     /* struct array. */
    FIELD_OPERAND,   /* struct operand. */
    FIELD_IDS,       /* struct ids. */
    FIELD_CONTRACTS, /* struct metric_selection. */
    FIELD_RECORD,    /* The struct that `record` describes. */
    FIELD_LIST,      /* struct list of the elements that `item` describes. */
    FIELD_PATCH,     /* struct patch of the record that `item` describes. */
    FIELD_CUSTOM,    /* Any type, written by `encode`. */
};

/* The names of an enum's values. Value 0 means absent and has no name. */
struct enum_names {
    const char *const *names;
    size_t count;
};

struct field {
    const char *name;
    size_t offset, size;
    enum field_type type;
    bool is_required;    /* A request must include the field. */
    bool omit_if_absent; /* A result omits an absent value instead of encoding nil. */
    bool is_derived;     /* In the ledger: not part of the request, so it may differ on a retry. */
    bool is_negated;     /* On the wire, a FIELD_BOOL is the negation of its member. */
    size_t count_max;    /* The maximum length of a FIELD_LIST. */
    const struct enum_names *enum_names;
    const struct record *record;
    const struct field *item;
    void (*encode)(msgpack_packer *packer, const void *value);
};

struct record {
    const struct field *fields; /* At most 64 if the record is decoded. */
    size_t count;
    bool ignores_unknown_keys;
    /* Set by GUARD: if this member is zero, the record is absent. */
    size_t guard_offset, guard_size;
};

/* An update to a subset of a record's fields. An included field with an absent value is removed. */
struct patch {
    const struct record *record;
    uint64_t field_mask; /* Bit i is set if the patch includes field i. */
    void *values;
};

#define MEMBER_SIZE(owner, member) sizeof(((owner *)nullptr)->member)

/* Each macro takes a field type without its FIELD_ prefix, then any members of struct field:
 *
 *   FIELD(struct entry, n, "n", INTEGER, .is_required = true)
 *   COMPUTED("trusted", CUSTOM, .encode = f)   `f` receives the enclosing struct
 *   ITEM(struct slice, NAME)                   describes the elements of a list */
#define FIELD(owner, member, key, ...)   \
    {.name = (key),                      \
     .offset = offsetof(owner, member),  \
     .size = MEMBER_SIZE(owner, member), \
     TYPED(__VA_ARGS__)}
#define COMPUTED(key, ...) {.name = (key), TYPED(__VA_ARGS__)}
#define ITEM(item_type, ...) (&(const struct field){.size = sizeof(item_type), TYPED(__VA_ARGS__)})
#define TYPED(...) .type = FIELD_##__VA_ARGS__

#define FIELDS(table) .fields = (table), .count = COUNT_OF(table)

/* An anonymous record for a table that has a single use. */
#define RECORD_OF(table) (&(const struct record){FIELDS(table)})

#define GUARD(owner, member) \
    .guard_offset = offsetof(owner, member), .guard_size = MEMBER_SIZE(owner, member)

static inline void *field_get_address(const struct field *field, const void *owner)
{
    return (char *)owner + field->offset;
}

/* Returns whether `patch` includes a field that starts in [offset, offset + size) of its struct. */
static inline bool patch_overlaps_range(const struct patch *patch, size_t offset, size_t size)
{
    for (size_t i = 0; i < patch->record->count; i++)
        if (patch->field_mask >> i & 1 && patch->record->fields[i].offset - offset < size)
            return true;
    return false;
}

#endif
