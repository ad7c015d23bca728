/* layout.h: describes which lines of a table were not read as data. */
#ifndef CLIENT_FORMATS_CSV_LAYOUT_H
#define CLIENT_FORMATS_CSV_LAYOUT_H

#include "client/formats/file_format.h"

/* Implements `write_layout` of struct file_format. */
void csv_write_layout(const struct input_file *file, FILE *stream);

#endif
