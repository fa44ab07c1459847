#include "sandbox/state/change.h"

#include "base/tree.h"
#include "scope/path.h"

bool change_end_has_entries(const struct change_end *end)
{
    SCOPED(listing) listing = {0};
    return S_ISDIR(end->info.st_mode) &&
           listing_open(&listing, end->parent, path_base(end->resolved.path)) &&
           listing_next(&listing) != NULL;
}
