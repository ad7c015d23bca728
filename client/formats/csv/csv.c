/* Delimited text: CSV, TSV and space-separated tables. docs/files.md has the rules.
 *
 *     columns, records               read inputs, and manifest records
 *     table -> dialect -> sample     infer the separator and the header from the first rows
 *           -> ambiguity             reject a header or first row that has two interpretations
 *     row_names, numeric_names       recognize R's short header, and numbers as column names
 *     summary                        reject a last row that is a total
 *     options, layout                override what is inferred, and describe the skipped lines
 *     scan -> chunk                  convert the selected columns, in parallel
 *     reader, cell                   split text into cells, and classify or parse one cell */
#include "client/formats/csv/columns.h"
#include "client/formats/csv/layout.h"
#include "client/formats/csv/records.h"
#include "client/formats/file_format.h"

/* Any text is a table of at least one column. */
static bool detect_csv(const struct file *)
{
    return true;
}

const struct file_format csv_format = {
    .name = "CSV",
    .detect = detect_csv,
    .open = csv_open_columns,
    .read = csv_read_columns,
    .is_table = true,
    .write_layout = csv_write_layout,
    .open_records = csv_open_records,
};
