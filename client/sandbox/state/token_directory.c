#include "sandbox/state/token_directory.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "sandbox/state/line_directory.h"
#include "sandbox/state/placeholder.h"
#include "token/prefix.h"
#include "verify/state/home.h"
#include "verify/state/revocations.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    BOOT_ID_MAX = 64
};

/* Machines may share a home, and a scratch space serves only the ids that it was made under. */
remit_status token_directory_describe_host(struct buffer *out, remit_error *err)
{
    TRY(file_read("/proc/sys/kernel/random/boot_id", BOOT_ID_MAX, out, err));
    buffer_printf(out, "%u %u ", geteuid(), getegid());
    return REMIT_OK;
}

remit_status token_directory_make(const char *home, const struct parsed_token *token, char **out,
                                  remit_error *err)
{
    SCOPED(buffer) ids = {0};
    TRY(token_directory_describe_host(&ids, err));
    for (size_t i = 0; i < token->bundle.count; i++) {
        char id[ID_SIZE];
        prefix_id(&token->bundle.macaroons[i], token->bundle.macaroons[i].count, id);
        buffer_add_string(&ids, id);
    }
    TRY(buffer_check(&ids, err));
    char hash[HASH_HEX_SIZE];
    hash_hex(buffer_span(&ids), hash);

    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s/%s/%" PRId64 "-%.32s", home, HOME_SCRATCH, token->claims.expiry, hash);
    TRY(buffer_check(&path, err));
    /* It need not outlast a crash, so the usual case is spared the sync. */
    if (mkdir(path.data, 0700) != 0 && errno != EEXIST)
        TRY(file_make_directories(path.data, err));
    return buffer_take(&path, out, err);
}

/* By the list's time and not by the clock, which could be set back to spend the uses again. */
static remit_status sweep_uses(const char *home, remit_error *err)
{
    SCOPED(revocation_list) list = {.fd = -1};
    if (revocation_list_open(home, &list, NULL) != REMIT_OK || list.mark.time < MINUTE)
        return REMIT_OK;
    return home_sweep(home, HOME_USES, list.mark.time - MINUTE, err);
}

remit_status token_directories_sweep(const char *home, remit_error *err)
{
    const remit_status placeholders = placeholders_sweep(home, err);
    const remit_status lines = line_directories_sweep(home, err);
    TRY(home_sweep(home, HOME_SCRATCH, clock_now(), err));
    return lines != REMIT_OK ? lines : placeholders;
}

remit_status scratch_sweep_home(const char *home, remit_error *err)
{
    const remit_status scratch = token_directories_sweep(home, err);
    TRY(sweep_uses(home, err));
    return scratch;
}
