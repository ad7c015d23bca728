#include "client/cli/support/artifact_status.h"

#include "schema/slice.h"

static const char *const status_names[] = {"valid", "recomputable", "hold", "quarantined"};
static const enum style status_styles[] = {STYLE_GREEN, STYLE_CYAN, STYLE_YELLOW, STYLE_RED};

int get_status_rank(const char *status)
{
    return slice_find_index(slice_from_string(status), status_names, COUNT_OF(status_names));
}

enum style get_status_style(const char *status)
{
    int rank = get_status_rank(status);

    return rank < 0 ? STYLE_RED : status_styles[rank];
}
