/* record.h: a file as a sequence of records with named members, independent of its format.
 *
 * A format's `open_records` allocates its state with a `struct record_reader` as the first member.
 * A reader is used by one thread at a time. */
#ifndef CLIENT_FORMATS_RECORD_H
#define CLIENT_FORMATS_RECORD_H

#include <jansson.h>

#include "schema/error.h"

struct record_member {
    struct slice name;
    json_t *value;     /* A typed value, as python_json.h represents it, or nullptr. */
    struct slice text; /* The unparsed text, if `value` is nullptr. */
};

struct record {
    size_t line; /* Where the record starts, from 1. 0 if there is no record. */
    const struct record_member *members;
    size_t member_count;
    double progress; /* The fraction of the file that has been read, from 0 to 1. */
};

/* Hints for formats whose dialect has to be inferred. */
struct record_options {
    const struct slice *expected_names; /* Member names that identify the header. */
    size_t expected_name_count;
    /* Whether `name` is the numeric member from which the decimal mark is inferred. */
    bool (*determines_decimal_mark)(const void *context, struct slice name);
    const void *context;
};

struct record_reader {
    /* Sets *record, which is valid until the next call, or leaves it unchanged at the end of the
     * file. Error messages include the line. */
    bool (*read)(struct record_reader *reader, struct record *record, struct error *error);
    void (*rewind)(struct record_reader *reader);

    /* If header.line is not 0, every record has the member names of `header`, in that order. */
    struct record header;
    char decimal_mark; /* Of numbers in `text`: '.', ',' or '\0' if it is ambiguous. */
};

#endif
