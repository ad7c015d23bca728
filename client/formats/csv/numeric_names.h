/* numeric_names.h: distinguishes numbers that are column names from the data below them. */
#ifndef CLIENT_FORMATS_CSV_NUMERIC_NAMES_H
#define CLIENT_FORMATS_CSV_NUMERIC_NAMES_H

#include "client/formats/csv/sample.h"

/* Whether the numbers of `first` may be column names: integers or increasing numbers that contrast
 * with the rows below. Below a header they are pandas' second level, and need more evidence. */
bool csv_may_be_numeric_names(const struct csv_sample *sample, const struct sampled_row *first,
                              bool is_below_header);

#endif
