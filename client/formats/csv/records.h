/* records.h: reads a table with a header as records of text members. */
#ifndef CLIENT_FORMATS_CSV_RECORDS_H
#define CLIENT_FORMATS_CSV_RECORDS_H

#include "client/formats/file.h"
#include "client/formats/record.h"

/* Implements `open_records` of struct file_format. The records omit a pandas index. */
[[nodiscard]] bool csv_open_records(const struct file *file, const struct record_options *options,
                                    msgpack_zone *zone, struct record_reader **result,
                                    struct error *error);

#endif
