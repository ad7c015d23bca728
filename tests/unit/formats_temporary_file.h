/* One file in a private temporary directory. Both are removed when the process exits. */
#ifndef TESTS_UNIT_FORMATS_TEMPORARY_FILE_H
#define TESTS_UNIT_FORMATS_TEMPORARY_FILE_H

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "schema/format.h"

static char temporary_directory[] = P_tmpdir "/pairscore-XXXXXX";
static struct short_string temporary_path;

static void remove_temporary_file(void)
{
    unlink(temporary_path.text);
    rmdir(temporary_directory);
}

/* Replaces the file's contents and returns its path. The base name is "input". */
static const char *write_temporary_file(struct slice contents)
{
    static int descriptor = -1;

    if (descriptor < 0 && mkdtemp(temporary_directory)) {
        snprintf(temporary_path.text, sizeof temporary_path.text, "%s/input", temporary_directory);
        descriptor = open(temporary_path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        atexit(remove_temporary_file);
    }
    bool ok = pwrite(descriptor, contents.bytes, contents.size, 0) == (ssize_t)contents.size &&
              ftruncate(descriptor, (off_t)contents.size) == 0;
    assert(ok);
    return temporary_path.text;
}

#endif
