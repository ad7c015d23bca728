#include <criterion/criterion.h>

#include "client/formats/manifest/assignments.h"
#include "client/formats/manifest/manifest.h"
#include "tests/unit/formats_temporary_file.h"

/* Appends `map` in msgpack-c's print format, with single quotes instead of double quotes. */
static void append_map(struct error *result, struct slice map)
{
    msgpack_unpacked unpacked;
    char printed[512];
    size_t offset = 0;

    msgpack_unpacked_init(&unpacked);
    cr_assert_eq(msgpack_unpack_next(&unpacked, map.bytes, map.size, &offset),
                 MSGPACK_UNPACK_SUCCESS);
    cr_assert_eq(offset, map.size);
    msgpack_object_print_buffer(printed, sizeof printed, unpacked.data);
    for (char *quote; (quote = strchr(printed, '"'));)
        *quote = '\'';
    error_append(result, "%s", printed);
    msgpack_unpacked_destroy(&unpacked);
}

/* Returns each row's line and map, read after a rewind, in `message`; or the error. */
static struct error read_manifest(const char *contents)
{
    struct error result = {}, error;
    struct manifest *manifest =
        manifest_open(write_temporary_file(slice_from_string(contents)),
                      &(struct manifest_options){.trust_by_default = true}, &error);
    struct manifest_row row;
    bool ok = manifest;

    for (int pass = 0; ok && pass < 2; pass++) {
        result.message[0] = '\0';
        while ((ok = manifest_read_row(manifest, &row, &error)) && row.map.bytes) {
            error_append(&result, "%zu", row.line);
            append_map(&result, row.map);
        }
        manifest_rewind(manifest);
    }
    manifest_close(manifest);
    return ok ? result : error;
}

Test(formats_manifests, encodes_rows_or_reports_the_line_and_key)
{
    static const struct {
        const char *name, *contents, *expected;
    } cases[] = {
        {"JSON Lines", "# old\n{\"id\": 7, \"score\": 1}\n\n{\"id\": \"NaN\", \"score\": NaN}",
         "2{'id'=>'7', 'score'=>1.000000}4{'id'=>'NaN', 'score'=>nan}"},
        {"JSON list",
         "[\n {\"id\": \"a\\\"}\",\n  \"score\": -Infinity},\n {\"id\": \"b\", \"score\": 2}]",
         "2{'id'=>'a'}', 'score'=>-inf}4{'id'=>'b', 'score'=>2.000000}"},
        {"pandas' missing values",
         "{\"id\": \"a\", \"score\": 1, \"metric\": NaN, \"n\": 3.0, \"trusted\": null}",
         "1{'id'=>'a', 'score'=>1.000000, 'n'=>3}"},
        {"milliseconds", "{\"id\": \"a\", \"score\": 1, \"recorded_at\": 1772357400500}",
         "'recorded_at'=>'1772357400500'}"},
        {"trusted by default", "{\"id\": \"a\", \"score\": 1, \"target\": [1, NaN]}",
         "'target'=>[1, nan], 'trusted'=>true}"},
        {"explicitly untrusted", "{\"id\": \"a\", \"score\": 1, \"target\": [1], \"trusted\": 0}",
         "'target'=>[1], 'trusted'=>false}"},
        {"JSON after a byte order mark", "\xef\xbb\xbf{\"id\": \"a\", \"score\": 1}",
         "1{'id'=>'a', 'score'=>1.000000}"},
        {"spreadsheet", "Old scores\n;ID;Score;Target Shape;Trusted\n0;007;0,5;(3, 1);YES\n",
         "3{'id'=>'007', 'score'=>0.500000, 'target_shape'=>'(3, 1)', 'trusted'=>true}"},
        {"labels", "id,score,labels,label.Model,Owner\na,1,\"{\"\"seed\"\": 3}\",m,ann\n",
         "'labels'=>{'seed'=>'3', 'Model'=>'m', 'Owner'=>'ann'}}"},
        {"NA is a valid id and a missing shape", "id,score,target_shape\nNA,1,NA\n",
         "2{'id'=>'NA', 'score'=>1.000000}"},

        {"mistyped key", "id,score,metrik\na,1,mae\n", "line 1: \"metrik\" is not a field"},
        {"partial key", "{\"id\": \"a\", \"score\": 1, \"version\": 2}",
         "line 1: \"version\" is not a field"},
        {"version 1.10", "{\"id\": \"a\", \"score\": 1, \"metric_version\": 1.10}",
         "line 1: metric_version: a number with a decimal point"},
        {"comment or row", "id,score\na,1\n# 2 of 3,0.5\n", "line 3 could be a comment or a row"},
        {"no score", "id,score\na,1\nb,\n", "line 3: score: the value is missing"},
        {"invalid boolean", "id,score,trusted\na,1,maybe\n",
         "line 2: trusted: expected true or false, got \"maybe\""},
        {"non-integer count", "{\"id\": \"a\", \"score\": 1, \"n\": 2.5}",
         "line 1: n: expected an integer from 0 to 2^53, got 2.5"},
        {"duplicate key", "id,score,ID\na,1,b\n", "id is specified twice"},
        {"truncated JSON", "{\"id\": \"a\", \"score\": 1}\n{\"id\": \"b\"", "line 2: invalid JSON"},
        {"number as a row", "{\"id\": \"a\", \"score\": 1}\n7\n", "line 2: expected a JSON object"},
        {"no header", "a,1\nb,2\n", "has no header; add one with the columns \"id\", \"score\""},
        {"format without records", "\x93NUMPY",
         "cannot read a manifest in .npy format; use one of: Parquet, JSON, CSV"},
        {"unsupported format", "\x89HDF", "the file is an HDF5 file"},
        {"no such file", "id,score,prediction_file\na,1,none.npy\n", "line 2: prediction_file: /"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error result = read_manifest(cases[i].contents);
        cr_expect(strstr(result.message, cases[i].expected), "%s: %s", cases[i].name,
                  result.message);
    }
}

Test(formats_manifests, encodes_assignments_like_csv_cells)
{
    static const struct {
        const char *assignments[2], *expected;
    } cases[] = {
        {{"Trusted=no", "n=3"}, "{'trusted'=>false, 'n'=>3}"},
        {{"target_shape=", "target_file="}, "{'target_shape'=>nil, 'target'=>nil}"},
        {{"label.a=x=y", "label.b=2"}, "{'labels'=>{'a'=>'x=y', 'b'=>'2'}}"},
        {{"labels=", "n="}, "{'n'=>nil, 'labels'=>{}}"},
        {{"n=3", "label.a="}, "a single label cannot be removed"},
        {{"n=3", "owner=ann"}, "\"owner\" is not a field"},
        {{"n=3", "trusted"}, "write FIELD=VALUE"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        msgpack_sbuffer buffer = {};
        msgpack_packer packer = {&buffer, msgpack_sbuffer_write};
        struct error result = {};
        if (manifest_pack_assignments(&packer, cases[i].assignments, 2, &result))
            append_map(&result, (struct slice){buffer.data, buffer.size});
        cr_expect(strstr(result.message, cases[i].expected), "%s", result.message);
        msgpack_sbuffer_destroy(&buffer);
    }
}
