/* dialect.h: infers a table's separator and header from its first rows, unless options set them. */
#ifndef CLIENT_FORMATS_CSV_DIALECT_H
#define CLIENT_FORMATS_CSV_DIALECT_H

#include "client/formats/csv/sample.h"

/* The column names that the caller will select. A row that contains one is taken as the header. */
struct expected_names {
    const struct slice *names;
    size_t count;
};

/* The interpretation of the first rows under one separator. */
struct csv_dialect {
    struct csv_sample sample;
    const struct sampled_row *header;         /* nullptr if there is none. */
    const struct sampled_row *first_data_row; /* nullptr if no row looks like data. */
    bool has_expected_header;                 /* `header` contains an expected name. */
    bool has_ambiguous_commas;                /* Rows such as "1,5" may be one cell or two. */
    size_t confidence;                        /* 0 if the separator does not apply. */
};

/* Sets *dialect to the candidate with the highest confidence, which borrows from `source` and
 * `zone`. Fails if the text has no rows. */
[[nodiscard]] bool csv_dialect_infer(const struct csv_source *source,
                                     struct expected_names expected, msgpack_zone *zone,
                                     const struct csv_dialect **dialect, struct error *error);

#endif
