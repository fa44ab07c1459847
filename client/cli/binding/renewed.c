/* Handing a task's renewed token to its running sandboxes, and to its sub-agents. */
#include "cli/binding/binding.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/tree.h"
#include "cli/common/output.h"
#include "sandbox/state/succession.h"
#include "verify/receipt.h"
#include "verify/state/home.h"
#include "verify/transfer.h"

#include <fcntl.h>
#include <sys/stat.h>

static void name_directory(const char *home, struct buffer *out)
{
    buffer_printf(out, "%s/tokens/.renewed-%u", home, (unsigned)geteuid());
}

remit_status renewed_file_find(const char *home, const char *grant_id, char **out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    if (!secret_is_id(grant_id))
        return FAIL_INPUT(err, "a grant's id is %d hex digits", ID_SIZE - 1);
    name_directory(home, &path);
    buffer_printf(&path, "/%s", grant_line(grant_id));
    return buffer_take(&path, out, err);
}

/* A sandbox reads the file at once, so an old one is of no more use. */
static void remove_old_files(const char *directory)
{
    SCOPED(listing) listing = {0};
    struct stat info;
    if (!listing_open(&listing, AT_FDCWD, directory))
        return;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
        if (fstatat(dirfd(listing.stream), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            info.st_mtime < clock_now() - DAY)
            unlinkat(dirfd(listing.stream), entry->d_name, 0);
}

remit_status renewed_file_make(const remit_token *token, char **out, remit_error *err)
{
    SCOPED(buffer) directory = {0};
    struct stat info;
    name_directory(token_home(token), &directory);
    TRY(buffer_check(&directory, err));
    TRY(file_make_directories(directory.data, err));
    /* On a shared host, another user can make names beside it. */
    if (lstat(directory.data, &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid())
        return FAIL(err, REMIT_SETUP, "%.512s is not this user's directory", directory.data);
    remove_old_files(directory.data);
    TRY(renewed_file_find(token_home(token), remit_token_grant_id(token), out, err));
    SCOPED_FD file = open(*out, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    return file >= 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_SETUP, "cannot make %.512s", *out);
}

static remit_status binding_share(const struct options *options, remit_error *err)
{
    SCOPED(binding_message) message = {0};
    SCOPED_STRING path = NULL;
    TRY(binding_message_read(options, &message, err));
    TRY(renewed_file_make(message.token, &path, err));
    return file_replace(path, span_of(message.fields[FIELD_TOKEN]), err);
}

static remit_status refuse_revoked(const remit_token *renewed, const char *text, remit_error *err)
{
    remit_token *earlier = NULL;
    remit_status status = token_derive(renewed, span_of(text), &earlier, err);
    if (status == REMIT_OK)
        status = decide_not_revoked(earlier, err);
    remit_token_free(earlier);
    /* Its key was retired, which a later token of the same sub-agent has outlived. */
    return status == REMIT_INVALID_TOKEN ? REMIT_OK : status;
}

/*
 * Narrows a renewed token as a sub-agent's was. The rest of the message is each token that the
 * sub-agent has had, oldest first.
 */
static remit_status binding_carry(const struct options *options, remit_error *err)
{
    SCOPED(binding_message) message = {0};
    SCOPED(parsed_token) first = {0};
    SCOPED_STRING carried = NULL;
    TRY(binding_message_read(options, &message, err));
    char *const *earlier = message.fields + FIELD_REST;
    if (earlier[0] == NULL)
        return FAIL_NULL(err);
    TRY(parsed_token_read(span_of(earlier[0]), &first, err));
    if (first.claims.limit_count > 0)
        return FAIL(err, REMIT_DENIED, "a renewal would count the token's uses from none");
    for (; *earlier != NULL; earlier++)
        TRY(refuse_revoked(message.token, *earlier, err));
    TRY(token_carry_forward(&first, span_of(message.fields[FIELD_TOKEN]), &carried, &(bool){false},
                            err));
    return output_field("token", carried, true, err);
}

const struct command binding_share_command = {.name = "share", .run = binding_share};
const struct command binding_carry_command = {.name = "carry", .run = binding_carry};
