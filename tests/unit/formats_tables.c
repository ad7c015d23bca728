#include <criterion/criterion.h>

#include "client/formats/input.h"
#include "tests/unit/formats_temporary_file.h"

/* Returns the values or ids, separated by spaces, in `message`; or the error. */
static struct error read_column(struct slice contents, const char *column, enum input_kind kind)
{
    const char *path = write_temporary_file(contents);
    struct input input = {.spec = path, .column = column, .kind = kind};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct error result = {};

    if (inputs_read(&input, 1, nullptr, zone, &result)) {
        result = (struct error){};
        for (size_t i = 0; i < input.array.size / sizeof(double); i++)
            error_append(&result, "%s%g", i ? " " : "", ((const double *)input.array.data)[i]);
        for (size_t i = 0; i < input.ids.count; i++)
            error_append(&result, "%s%.*s", i ? " " : "", SLICE_ARGS(input.ids.strings[i]));
    }
    msgpack_zone_free(zone);
    return result;
}

struct table_case {
    const char *name, *contents, *column, *expected;
};

static void expect_values(const struct table_case *cases, size_t count, enum input_kind kind)
{
    for (const struct table_case *row = cases; row < cases + count; row++) {
        struct error result = read_column(slice_from_string(row->contents), row->column, kind);
        cr_expect_str_eq(result.message, row->expected, "%s: %s", row->name, result.message);
    }
}

Test(formats_tables, reads_common_dialects)
{
    static const struct table_case cases[] = {
        {"plain", "y,p\n1,2.5\n3,4\n", "p", "2.5 4"},
        {"no final line feed", "y,p\n1,2.5\n3,4", "p", "2.5 4"},
        {"BOM and quotes", "\xef\xbb\xbf\"y\",\"p\"\r\n\"1\",\"2\"\r\n", "y", "1"},
        {"CR", "y,p\r1,2\r3,4\r", "p", "2 4"},
        {"CR CR LF", "y\r\r\n1\r\r\n3\r\r\n", "y", "1 3"},
        {"tabs", "y\tp q\n1\t2\n", "p q", "2"},
        {"aligned with spaces", "  y     p\n  1   2.5  \n 30     4\n", "p", "2.5 4"},
        {"spaces after commas", "y, p\n1, 2\n", "p", "2"},
        {"semicolons", "y;p\n1,5;2,25\n3;4,125\n", "p", "2.25 4.125"},
        {"semicolons, no header", "1,5;a;b;2,5\n3,5;c;d;4,5\n", "#0", "1.5 3.5"},
        {"quoted decimal commas", "y,p\n\"1,5\",2\n", "y", "1.5"},
        {"spaces and decimal commas", "1,5 2,5\n3,5 4,5\n", "#0", "1.5 3.5"},
        {"one column of decimal commas", "y\n1,5\n2,5\n", nullptr, "1.5 2.5"},
        {"decimal comma inferred from a later row", "y;p\n1,234;0\n0,5;0\n", "y", "1.234 0.5"},
        {"thousands separators", "y\tp\n1,234.5\t0\n1,234,567\t0\n1\u00a0000\t0\n", "y",
         "1234.5 1.23457e+06 1000"},
        {"points as thousands separators", "y;p\n1.234,5;0\n", "y", "1234.5"},
        {"signs and exponents", "y\n+1\n\u22122\n1e+06\n.5\n", "y", "1 -2 1e+06 0.5"},
        {"non-finite values", "y\nnan\n-inf\n1e999\n", "y", "nan -inf inf"},
        {"pandas index", ",p\n0,1.5\n1,2.5\n", nullptr, "1.5 2.5"},
        {"pandas index saved twice", ",Unnamed: 0,p\n0,0,1.5\n", nullptr, "1.5"},
        {"pandas series", ",0\n0,1.5\n1,2.5\n", nullptr, "1.5 2.5"},
        {"pandas series by name", "0\n1.5\n2.5\n", "0", "1.5 2.5"},
        {"numbers as names", "id,0.1,0.9\na,1,2\n", "0.9", "2"},
        {"title", "Run 3, final\nExported,2026-03-01\n\ny,p,q\n1,2,3\n", "p", "2"},
        {"title with a comma, semicolon separator", "Run 3, final\na;1,5\nb;2,5\n", "#1",
         "1.5 2.5"},
        {"title with a comma, pipe separator", "Run 3, final\na|1,5\nb|2,5\n", "#1", "1.5 2.5"},
        {"ambiguous commas resolved by the header", "y,p\n1,5\n2,5\n", "#0", "1 2"},
        {"ambiguous commas resolved by the selector", "y, p\n1,5\n2,5\n", "p", "5 5"},
        {"ambiguous commas resolved by a quoted name", "\"mass, kg\"\n1,5\n2,5\n", "mass, kg",
         "1.5 2.5"},
        {"text column, space separator", "ann 1.5\nbob 2\ncy 3.5\n", "#1", "1.5 2 3.5"},
        {"an empty line after every row", "a,1\n\nb,2\n\nc,3\n\n", "#1", "1 2 3"},
        {"title directly above a one-column header", "Results\nmodel2\n1\n2\n", nullptr, "1 2"},
        {"title, blank line and one-column header", "Results\n\nfold 2\n1\n2\n", nullptr, "1 2"},
        {"padded title", "Results;;\n;;\nid;y;p\na;1;2\n", "#2", "2"},
        {"title and no header", "My results\n1.5,2\n3,4\n", "#0", "1.5 3"},
        {"Excel's separator line", "sep=;\ny;p\n1;2\n", "p", "2"},
        {"comments", "# y is \"true\ny,p\n1,2\n# a,\"b\n#more\n3,4\n#", "y", "1 3"},
        {"savetxt", "1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", "#1", "2 4"},
        {"savetxt's header", "# y p\n1 2\n3 4\n", "p", "2 4"},
        {"savetxt's header with commas", "# made today\n# y,p\n1,2\n", "y", "1"},
        {"comment above one column", "# seed 3\n\n1\n2\n", nullptr, "1 2"},
        {"ids that start with #", "id,y\n#1,5\n#2,6\n", "y", "5 6"},
        {"empty rows", "y,p\n\n1,2\n  \n3,4\n,\n,\n\n", "p", "2 4"},
        {"a spreadsheet's padding", "y,p\r\n0.000123456789012345,2\r\n,\r\n", "p", "2"},
        {"integers in the first row", "a,0,0\nb,1.5,2.5\nc,2.5,3.5\n", "#1", "0 1.5 2.5"},
        {"text in the first row only", "a,odd,1\nb,,2\nc,,3\n", "#2", "1 2 3"},
        {"title above a text column", "Results of fold 2\n\nann 1\nbob 2\n", "#1", "1 2"},
        {"empty row in a table with a text column", "id,y\na,1\n,\nb,2\n", "y", "1 2"},
        {"integers, space separator", "10 100\n20 200\n", "#1", "100 200"},
        {"zero as data", "0\n1\n1\n", "#0", "0 1 1"},
        {"zero as a name", "0\n1\n1\n", "0", "1 1"},
        {"decimal point inferred from another column", "y;w\n1.236;0.5\n", "y", "1.236"},
        {"decimal comma inferred from another column", "y;w\n1,236;0,5\n", "y", "1.236"},
        {"empty lines after one column", "1\n2\n\n\n", nullptr, "1 2"},
        {"trailing separators", "y,p\n1,2,\n3,4,\n", "p", "2 4"},
        {"line break in a cell", "t,y\n\"a\n# b,9\n\",1\nc,2\n", "y", "1 2"},
        {"stray quote", "t,y\n5\" disk,1\n3\" disk,2\n", "y", "1 2"},
        {"Unicode case folding", "ЦЕЛЬ,p\n1,2\n", "цель", "1"},
        {"exact name has precedence", "y,Y\n1,2\n", "Y", "2"},
        {"a comma in a name", "\"a,b\",a,b\n1,2,3\n", "a,b", "1"},
        {"several columns", "a,b,c\n1,2,3\n4,5,6\n", "c,a", "3 1 6 4"},
    };
    expect_values(cases, COUNT_OF(cases), INPUT_VALUES);
}

Test(formats_tables, preserves_the_text_of_ids)
{
    static const struct table_case cases[] = {
        {"leading zeros", "id,y\n007,1\n7,2\nNA,3\n", "id", "007 7 NA"},
        {"list without a header", "ann\nbob\n", nullptr, "ann bob"},
        {"list with a header", "id\nann\nbob\n", "id", "ann bob"},
        {"a list with NA in it", "ann\nNA\nbob\n", nullptr, "ann NA bob"},
        {"GUIDs in braces are not JSON", "{ab-12}\n{cd-34}\n", nullptr, "{ab-12} {cd-34}"},
        {"a list of hashes", "ab12\n12ab\ncd34\n", nullptr, "ab12 12ab cd34"},
        {"hashes, no header", "ab12,1.5\ncd34,2.5\n12ab,3.5\n", "#0", "ab12 cd34 12ab"},
    };
    expect_values(cases, COUNT_OF(cases), INPUT_IDS);
}

Test(formats_tables, rejects_ambiguous_or_invalid_text_with_its_location)
{
    static const struct table_case cases[] = {
        {"empty cell", "y,p\n1,2\n3,\n", "p", "line 3, column \"p\": the cell is empty"},
        {"NA", "y,p\n1,NA\n", "p", "line 2, column \"p\": \"NA\" is a missing value"},
        {"NA first", "NA\n1\n", nullptr, "line 1, column #0: \"NA\""},
        {"#N/A first", "#N/A\n1\n", nullptr, "line 1, column #0: \"#N/A\""},
        {"#N/A is not a comment", "y,p\n1,2\n#N/A,#N/A\n", "y", "line 3, column \"y\""},
        {"empty line", "y\n1\n\n2\n", "y", "line 3: an empty line"},
        {"empty first value", "y\n\n2\n", "y", "line 2: an empty line"},
        {"pandas' NaN in the last row", "y\n1\n\"\"\n", "y", "line 3"},
        {"short row", "y,p\n1,2\n3\n5,6\n", "y", "line 3: the row has 1 cell"},
        {"short first row", "1\n3.5,4\n5.5,6\n", "#0", "line 1: the row has 1 cell"},
        {"unquoted decimal commas", "y,p\n1,5,2,5\n", "y", "line 2: the row has 4 cells"},
        {"1,234", "y,p\n1.5,0\n\"1,234\",0\n", "y", "line 3, column \"y\": \"1,234\" is ambiguous"},
        {"only 1,234", "y;p\n1,234;0\n", "y", "is ambiguous"},
        {"1.234 after a decimal comma", "y;p\n1,5;0\n1.234;0\n", "y", "\"1.234\" is ambiguous"},
        {"mixed decimal marks", "y;p\n1.5;0\n2,5;0\n", "y",
         "has the decimal mark ',', expected '.'"},
        {"one column or two", "1,5\n2,5\n", "#0", "decimal comma"},
        {"spaces or commas", "a 1,5\nb 2,5\n", "#1", "decimal comma"},
        {"title with a comma above decimal commas", "Run 3, final\n1,5\n2,5\n", "#0",
         "decimal comma"},
        {"title with a comma, space separator", "Run 3, final\n17 4,25\n30 6,5\n", "#1",
         "decimal comma"},
        {"one name or two", "mass, kg\n1,5\n2,5\n", "mass, kg", "decimal comma"},
        {"a name or a title", "Results\n15,29\n19,3\n", "#0", "decimal comma"},
        {"title before a blank line", "Run 3 of 5\n\nAnn 1 a 2\n", "#1",
         "line 1 could be a title or a row"},
        {"a title unlike the rows", "Fold 2\na 1.5\nb 2.5\n", "#1", "line 1 could be a title"},
        {"a title of two lines", "Run 3\nFold 2\na 1\nb 2\n", "#1", "line 1 could be a title"},
        {"title with a space after its comma", "Test set, 2026\nAnn,1\nBob,2\n", "#1",
         "line 1 could be a title"},
        {"title with a comma, text and decimal commas", "Run 3, final\nAnn 2,5 a\nBob 1,5 b\n",
         "#1", "line 1 could be a title"},
        {"text in the first value", "y\nabout 1.5\n2\n3\n", nullptr,
         "line 2 could be a header or data"},
        {"text in the first value, with an id column", "id,y\na,<0.5\nb,2\nc,3\n", "#1",
         "line 2 could be a header or data"},
        {"missing first value between text cells", "id,y,note\na,,x\nb,2,z\n", "#1",
         "line 2 could be a header or data"},
        {"text above dates", "Run;3\n2026-01-01;1\n2026-01-02;2\n", "#1",
         "line 1 could be a title"},
        {"extra cell in the first row, space separator", "New York 1.5\nParis 2.5\nRome 3.5\n",
         "#1", "line 1 could be a title or a row"},
        {"extra cell in the first row, comma separator", "Lee, Ann,1.5\nBob,2.5\nCy,3.5\n", "#1",
         "line 1 could be a title or a row"},
        {"one comma and one space", "22,1 2\n", "#0", "decimal comma"},
        {"a decimal comma in the title", "lr 0,01\na\t1,5\nb\t2,5\n", "#1", "decimal comma"},
        {"pandas' header or an empty id", "id,y\n,0\nb,24\n", "#1",
         "line 2 could be a second header line or data"},
        {"brackets", "[1.23]\n[4.5]\n", nullptr,
         "line 1, column #0: \"[1.23]\" is a printed array"},
        {"brackets under a header", "y\n[1.23]\n", nullptr, "line 2, column \"y\""},
        {"tensor", "y,p\n1,tensor([1.2346])\n", "p", "is a printed array or tensor"},
        {"text in the first row", "1.5,oops\n3.5,4\n", "#0", "line 1 could be a header or data"},
        {"pandas' header or a zero", "0\n1.5\n2.5\n", nullptr, "line 1 could be a header or data"},
        {"a position as a name", "1,2\n3,4\n", "1",
         "there is no column \"1\"; the file has #0, #1"},
        {"header below data", "1,2\n3,4\ny,p\n5,6\n", "y", "line 1 looks like data"},
        {"repeated header", "y,p\n1,2\ny,p\n3,4\n", "y", "line 3 repeats the header on line 1"},
        {"comment or row", "id,y\na,1\n#b,2\nc,3\n", "y", "line 3 could be a comment or a row"},
        {"id with a comment prefix", "id,y\na,3\n# of rooms,1\nc,3\n", "y",
         "line 3 could be a comment or a row"},
        {"id with a comment prefix, no header", "# of rooms,1.5\nc,3.5\n", "#1",
         "line 1 could be a comment or a row"},
        {"a space is not a thousands separator", "10 100\n20 200\n", nullptr,
         "specify which column"},
        {"pandas' header above integers", "0\n1\n2\n", nullptr,
         "line 1 could be a header or data; specify --header-row 1"},
        {"ambiguous point, semicolon separator", "id;y\na;1.236\nb;987\n", "y",
         "\"1.236\" is ambiguous"},
        {"a comma in another column", "y\tw\n1.234\t0,5\n", "y", "\"1.234\" is ambiguous"},
        {"pandas' row of NaN", "y,p\n1.0,2.0\n,\n3.0,3.0\n", "y", "line 3: every value"},
        {"pandas' row of NaN at the end", "y,p\n1.0,2.5\n,\n", "y", "line 3: every value"},
        {"pandas' row of NaN after a 16-digit number", "y,p\n0.1234567890123456,2.5\n,\n,\n", "y",
         "line 3: every value"},
        {"summary row", "id,y\na,1\nb,2\nTotal,3\n\n", "y", "line 4 looks like a summary"},
        {"unclosed quote", "t,y\n\"a,1\nb,2\n\"c\",3\n", "y", "line 2: a quote is not closed"},
        {"unclosed quote in the last row", "t,y\na,1\nb,\"2\n", "y",
         "line 3: a quote is not closed"},
        {"unknown column", "y,p\n1,2\n", "q",
         "there is no column \"q\"; the file has \"y\", \"p\""},
        {"no column selected", "id,p\n1,2\n", nullptr, "specify which column"},
        {"duplicate column name", "y,y\n1,2\n", "y", "2 columns are named \"y\""},
        {"empty file", "", nullptr, "the file is empty"},
        {"only a byte order mark", "\xef\xbb\xbf", nullptr, "the file has no rows"},
        {"only comments", "# nothing\n", nullptr, "the file has no rows"},
    };

    for (const struct table_case *row = cases; row < cases + COUNT_OF(cases); row++) {
        struct error result =
            read_column(slice_from_string(row->contents), row->column, INPUT_VALUES);
        cr_expect(result.code == ERROR_BAD_REQUEST && strstr(result.message, row->expected),
                  "%s: %s", row->name, result.message);
    }
}

Test(formats_tables, detects_pandas_default_names_in_a_wide_table)
{
    char contents[16 * 1024], *end = contents;

    for (int row = 0; row < 2; row++)
        for (int i = 0; i <= 1000; i++)
            end += sprintf(end, "%d%s%c", i, row ? ".5" : "", i < 1000 ? ',' : '\n');
    struct error result = read_column(slice_from_string(contents), nullptr, INPUT_MATRIX);
    cr_expect(strstr(result.message, "line 1 could be a header or data"), "%s", result.message);
}

constexpr int PLAIN_ROW_COUNT = 70; /* More than the rows sampled for the decimal mark. */

/* The special row must make its chunk leave the fast path, or change the sampled decimal mark. */
Test(formats_tables, applies_row_rules_after_a_run_of_plain_rows)
{
    static const struct {
        const char *name, *plain_row, *special_row, *expected;
    } cases[] = {
        {"comment", "a,1\n", "# b,c\n", "1 1 1"},
        {"empty row", "a,1\r\n", "\r\n,\r\n", "1 1 1"},
        {"stray quote", "a,1\n", "5\" disk,2\n", "1 2 1"},
        {"line break in a cell", "a,1\n", "\"b,3\nc\",2\n", "1 2 1"},
        {"summary keyword before the last row", "a,1\n", "Total,2\n", "1 2 1"},
        {"first decimal comma after the sample", "a;1\n", "b;2,5\n", "1 2.5 1"},
        {"first decimal comma after the sample, tab separator", "a\t1\n", "b\t2,5\n", "1 2.5 1"},
        {"ambiguous commas resolved after the sample", "a;1,234\n", "b;2,5\n", "1.234 2.5 1.234"},
        {"ambiguous points resolved after the sample", "a;1.234\n", "b;2.5\n", "1.234 2.5 1.234"},
        {"unresolved decimal mark", "a;1\n", "b;1.234\n",
         "line 71, column #1: \"1.234\" is ambiguous"},
        {"comment or row", "a,1\n", "#b,2\n", "line 71 could be a comment or a row"},
        {"short row", "a,1\r\n", "b\r\n", "line 71: the row has 1 cell"},
        {"long row", "a 1\r", "b 2 3\r", "line 71: the row has 3 cells"},
        {"row of NaN", "1,1\n", ",\n", "line 71: every value"},
        {"spaces in one column", "1\r", "  \n", "line 71: an empty line"},
        {"unclosed quote", "a,1\n", "\"b,2\n", "line 71: a quote is not closed"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char contents[4096], *end = contents;
        for (int row = 0; row <= 2 * PLAIN_ROW_COUNT; row++)
            end = stpcpy(end, row == PLAIN_ROW_COUNT ? cases[i].special_row : cases[i].plain_row);
        struct error result = read_column(slice_from_string(contents),
                                          cases[i].plain_row[0] == 'a' ? "#1" : "#0", INPUT_VALUES);
        cr_expect(strstr(result.message, cases[i].expected), "%s: %s", cases[i].name,
                  result.message);
    }
}

constexpr int MULTILINE_ROW_COUNT = 150'000;

/* Each quoted cell contains a line that looks like a row. Row i starts on line 3i + 2. */
static struct slice make_multiline_table(const char *last_line)
{
    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);

    fputs("note,y\n", stream);
    for (int i = 0; i < MULTILINE_ROW_COUNT; i++)
        fprintf(stream, "\"\nno,-1\n\",%d\n", i);
    fputs(last_line, stream);
    fclose(stream);
    return (struct slice){bytes, size};
}

Test(formats_tables, parallel_scan_never_splits_a_quoted_cell)
{
    struct slice contents = make_multiline_table("");
    const char *path = write_temporary_file(contents);
    struct input input = {.spec = path, .column = "y"};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct error error;
    int mismatch_count = 0;

    cr_assert(inputs_read(&input, 1, nullptr, zone, &error), "%s", error.message);
    cr_assert_eq(input.array.shape.axes[0], MULTILINE_ROW_COUNT);
    for (int i = 0; i < MULTILINE_ROW_COUNT; i++)
        mismatch_count += ((const double *)input.array.data)[i] != i;
    cr_expect_eq(mismatch_count, 0);
    msgpack_zone_free(zone);
    free((void *)contents.bytes);
}

Test(formats_tables, parallel_scan_reports_the_line_of_an_error)
{
    struct slice contents = make_multiline_table("last,NA\n");
    struct error result = read_column(contents, "y", INPUT_VALUES);

    cr_expect(strstr(result.message, "line 450002, column \"y\""), "%s", result.message);
    free((void *)contents.bytes);
}
