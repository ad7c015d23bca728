/* ambiguity.h: rejects a line that may or may not be a data row, where a wrong choice would drop or
 * add an observation. Error messages name the line and how to resolve the ambiguity. */
#ifndef CLIENT_FORMATS_CSV_AMBIGUITY_H
#define CLIENT_FORMATS_CSV_AMBIGUITY_H

#include "client/formats/csv/dialect.h"

/* Checks that no skipped line resembles data, that the header has only names, and that the first
 * data row resembles the rows below it. Omits the checks that `options` decide. */
[[nodiscard]] bool csv_check_header_ambiguity(const struct csv_dialect *dialect,
                                              const struct csv_options *options,
                                              struct error *error);

/* These report the two interpretations of a line, and return false. */
[[nodiscard]] bool csv_fail_ambiguous_comment(size_t line, struct error *error);
[[nodiscard]] bool csv_fail_ambiguous_header(size_t line, struct error *error);

#endif
