#include "sandbox/state/line_directory.h"

#include "base/clock.h"
#include "base/tree.h"
#include "program/channel.h"
#include "sandbox/state/holders.h"
#include "sandbox/state/succession.h"
#include "sandbox/state/token_directory.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <stdio.h>

/* A running task keeps its sandbox, also when it is given a token that could be no renewal. */
static remit_status add_line(const remit_token *token, struct buffer *out, remit_error *err)
{
    const char *grant = token_claims(token)->grant_id;
    json_auto_t *task = NULL;
    if (token_rules(token)->running_task != NULL) {
        const struct scope *own = token_reserved(token, 1);
        const char *file = own->entries[own->count - 1].name;
        SCOPED(buffer) path = {0};
        buffer_printf(&path, "%.*s/" TASK_RECORD, (int)(strrchr(file, '/') - file), file);
        TRY(buffer_check(&path, err));
        const char *first = NULL;
        if (document_read(path.data, &task, NULL) == REMIT_OK)
            first = json_string_value(json_array_get(json_object_get(task, "grants"), 0));
        if (first != NULL && strlen(first) == ID_SIZE - 1)
            grant = first;
    }
    buffer_add_string(out, grant_line(grant));
    return REMIT_OK;
}

static remit_status describe(const remit_token *token, struct buffer *out, remit_error *err)
{
    const struct parsed_token *parsed = token_parsed(token);
    TRY(token_directory_describe_host(out, err));
    TRY(add_line(token, out, err));
    buffer_add_framed(out, span_of(parsed->claims.user));
    buffer_add_framed(out, span_of(parsed->claims.task));
    for (size_t i = 0; i < parsed->bundle.count; i++) {
        const struct macaroon *macaroon = &parsed->bundle.macaroons[i];
        for (size_t at = i == 0 ? parsed->claims.seal.index + 1 : 0; at < macaroon->count; at++) {
            buffer_add_framed(out, buffer_span(&macaroon->caveats[at].id));
            buffer_add_framed(out, buffer_span(&macaroon->caveats[at].vid));
        }
    }
    return buffer_check(out, err);
}

static bool is_superseded(const remit_token *token, const char *path)
{
    SCOPED_FD directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    json_auto_t *record = NULL;
    if (directory < 0 || holder_read_record(directory, &record, NULL) != REMIT_OK ||
        !holder_record_has(record, token_claims(token)->grant_id))
        return false;
    json_auto_t *rules = sealed_rules(token_parsed(token));
    return !sealed_rules_cover(rules, json_object_get(record, "rules"));
}

remit_status line_directory_find(const remit_token *token, char **out, remit_error *err)
{
    SCOPED(buffer) identity = {0};
    TRY(describe(token, &identity, err));
    char hash[HASH_HEX_SIZE];
    hash_hex(buffer_span(&identity), hash);
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s/" HOME_SCRATCH "/" LINE_PREFIX "%.32s", token_home(token), hash);
    TRY(buffer_check(&path, err));
    if (is_superseded(token, path.data))
        return token_directory_make(token_home(token), token_parsed(token), out, err);
    return buffer_take(&path, out, err);
}

remit_status line_directory_renew(const remit_token *token, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(line_directory_find(token, &path, err));
    SCOPED_FD directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    SCOPED_FD holder = directory >= 0 ? directory_connect(directory, HOLDER_SOCKET) : -1;
    if (holder < 0)
        return REMIT_OK;
    bool is_earlier = false;
    const remit_status status = holder_add_token(directory, token, &is_earlier, err);
    if (status == REMIT_CONFLICT && !is_earlier)
        channel_send(holder, MESSAGE_DESTROY, 0, -1);
    /* A holder that has just ended had nothing to keep. */
    return status == REMIT_CONFLICT || faccessat(directory, HOLDER_SOCKET, F_OK, 0) != 0 ? REMIT_OK
                                                                                         : status;
}

/* Until it expires, what a killed holder has left tells the next run that its files are lost. */
static bool sweep_one(int parent, const char *name)
{
    SCOPED_FD directory = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    SCOPED_FD lock = holder_lock(directory);
    json_auto_t *record = NULL;
    if (lock < 0 || (holder_read_record(directory, &record, NULL) == REMIT_OK &&
                     json_integer_value(json_object_get(record, "expiry")) > clock_now()))
        return true;
    /* Under an expired token's name, so that no run starts a holder in it while it is removed. */
    char expired[sizeof "0-" + ID_SIZE] = "0-";
    secret_random_id(expired + strlen(expired));
    return renameat(parent, name, parent, expired) == 0;
}

remit_status line_directories_sweep(const char *home, remit_error *err)
{
    SCOPED_STRING path = NULL;
    SCOPED(listing) listing = {0};
    TRY(home_path(home, HOME_SCRATCH, &path, err));
    SCOPED_FD parent = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || !listing_open(&listing, parent, "."))
        return REMIT_OK;
    remit_status status = REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
        if (string_starts(entry->d_name, LINE_PREFIX) && !sweep_one(parent, entry->d_name))
            status = FAIL_ERRNO(err, REMIT_SYSTEM, "cannot remove %.512s/%s", path, entry->d_name);
    return status;
}
