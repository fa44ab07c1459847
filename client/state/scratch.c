#include "state/scratch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "state/home.h"
#include "state/placeholder.h"
#include "token/prefix.h"

#include <inttypes.h>

remit_status scratch_make(const char *home, const struct held *token, const char *name, char **out,
                          remit_error *err)
{
    SCOPED(buffer) ids = {0};
    for (size_t i = 0; i < token->bundle.count; i++) {
        char id[ID_SIZE];
        prefix_id(&token->bundle.macaroons[i], token->bundle.macaroons[i].count, id);
        buffer_add_string(&ids, id);
    }
    TRY(buffer_check(&ids, err));
    char hash[HASH_HEX_SIZE];
    hash_hex(buffer_span(&ids), hash);

    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s/%s/%" PRId64 "-%.32s/%s", home, HOME_SCRATCH, token->claims.expiry,
                  hash, name);
    TRY(buffer_check(&path, err));
    if (file_is_absent(path.data))
        TRY(file_make_directories(path.data, err));
    return buffer_take(&path, out, err);
}

void scratch_sweep(const char *home)
{
    placeholders_sweep(home);
    home_sweep(home, HOME_SCRATCH, clock_now());
}
