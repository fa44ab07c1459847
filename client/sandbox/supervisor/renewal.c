/* Replacing a sandbox's token while it runs. */
#include "sandbox/supervisor/sandbox.h"

#include "base/clock.h"
#include "base/file.h"
#include "program/thread.h"
#include "sandbox/state/holders.h"
#include "sandbox/state/succession.h"
#include "verify/state/home.h"
#include "verify/transfer.h"

#include <fcntl.h>

/* The flags that a later caller cannot change. */
#define FIXED_FLAGS (REMIT_RUN_FIXED_VIEW | REMIT_RUN_NO_UNDO)

enum {
    ROUNDS_PER_REFRESH = 10
};

struct offer {
    remit_token *token; /* NULL once the sandbox has taken it */
    const char *text;   /* or NULL */
    const char *const *words;
    bool needs_view;
    bool is_narrowed; /* it is carried forward, and so permits the same */
    bool is_from_file;
};

static void offer_clear(struct offer *offer)
{
    remit_token_free(offer->token);
}

/* For the calls from inside, and for the sub-agents that follow this sandbox. */
static remit_status share_text(const struct sandbox *sandbox, const char *text, remit_error *err)
{
    if (sandbox->broker.token_file == NULL || text == NULL)
        return REMIT_OK;
    return file_replace(sandbox->broker.token_file, span_of(text), err);
}

static struct term *make_term(const struct sandbox *sandbox, const remit_token *token,
                              struct view *view)
{
    struct term *term = malloc(sizeof *term);
    if (term != NULL)
        *term = (struct term){{token, sandbox->spec->directory}, view, clock_now(), sandbox->term};
    return term;
}

/* The file holds the caller's own token, which may be older than the sandbox's. */
static remit_status start_following(struct sandbox *sandbox, const char *path,
                                    const remit_token *token, remit_error *err)
{
    if (path == NULL)
        return REMIT_OK;
    memcpy(sandbox->first_followed, remit_token_grant_id(token), ID_SIZE);
    string_clear(&sandbox->follows);
    return string_copy(path, &sandbox->follows, err);
}

remit_status renewal_begin(struct sandbox *sandbox, const remit_token *token, struct view *view,
                           remit_error *err)
{
    sandbox->term = make_term(sandbox, token, view);
    if (sandbox->term == NULL)
        return FAIL_MEMORY(err);
    sandbox->network.context = &sandbox->term->context;
    return start_following(sandbox, sandbox->spec->follows, token, err);
}

static remit_status widen(struct sandbox *sandbox, const struct offer *offer, struct view *view,
                          remit_error *err)
{
    if (sandbox->changes == NULL || !sandbox_is_lasting(sandbox))
        return FAIL(err, REMIT_CONFLICT, "its view is fixed");
    TRY(sandbox_plan_view(sandbox, offer->token, offer->words, view, err));
    json_auto_t *names = NULL;
    if (sandbox->broker.names != NULL)
        TRY(broker_list_names(offer->token, &names, err));
    const struct broker broker = {.names = names, .listener = -1};
    const struct runtime wider = sandbox_runtime(sandbox, view, &broker);
    const remit_status status = changes_renew(sandbox->changes, offer->token, &wider, err);
    fd_clear(&view->etc_tree);
    return status;
}

/* `term` keeps the old view if the new one cannot be shown. */
static remit_status show_term(struct sandbox *sandbox, const struct offer *offer, struct term *term,
                              remit_error *err)
{
    if (!offer->needs_view)
        return REMIT_OK;
    struct view *view = calloc(1, sizeof *view);
    if (view == NULL)
        return FAIL_MEMORY(err);
    const remit_status status = widen(sandbox, offer, view, err);
    if (status == REMIT_OK) {
        view_release_copies(term->view);
        term->view = view;
        return REMIT_OK;
    }
    view_clear(view);
    free(view);
    return status;
}

static remit_status end_as_replaced(struct sandbox *sandbox, remit_error *err)
{
    error_set(err, REMIT_DENIED, 0, "the command was ended: " HOLDER_REPLACED);
    sandbox_end(sandbox, err);
    return REMIT_DENIED;
}

/* A kept sandbox makes way for a new one. One with an owner goes on with less than it may have. */
static remit_status explain_old_view(struct sandbox *sandbox, remit_error *err)
{
    if ((sandbox->spec->flags & REMIT_RUN_KEEP) != 0) {
        error_locate(err, "the sandbox was ended, because it cannot show what is new");
        error_recast(err->status, REMIT_SYSTEM, err);
        sandbox_end(sandbox, err);
        return REMIT_SYSTEM;
    }
    error_locate(err, "the running sandbox does not show what is new");
    return error_recast(err->status, REMIT_SYSTEM, err);
}

static remit_status begin_term(struct sandbox *sandbox, struct offer *offer, remit_error *err)
{
    const remit_token *token = offer->token;
    struct term *term = make_term(sandbox, token, sandbox->term->view);
    if (term == NULL)
        return FAIL_MEMORY(err);
    const remit_status shown = show_term(sandbox, offer, term, err);
    if (shown == REMIT_DENIED || (sandbox->changes != NULL &&
                                  changes_renew(sandbox->changes, token, NULL, NULL) != REMIT_OK)) {
        free(term);
        return end_as_replaced(sandbox, err);
    }
    offer->token = NULL;
    sandbox->term = term;
    network_renew(&sandbox->network, &term->context);
    if (shown != REMIT_OK)
        return explain_old_view(sandbox, err);
    return REMIT_OK;
}

/* The same token, with a view of the host as it is now. */
static remit_status refresh(struct sandbox *sandbox, remit_error *err)
{
    if (!sandbox_is_stale(sandbox))
        return REMIT_OK;
    SCOPED(offer)
    offer = {token_retain((remit_token *)sandbox->term->context.token), .needs_view = true};
    return begin_term(sandbox, &offer, err);
}

static bool has_same_rules(const remit_token *a, const remit_token *b)
{
    json_auto_t *left = sealed_rules(token_parsed(a));
    json_auto_t *right = sealed_rules(token_parsed(b));
    return json_equal(left, right);
}

static bool read_followed(const struct sandbox *sandbox, struct buffer *text,
                          char hash[HASH_HEX_SIZE])
{
    SCOPED_FD fd = sandbox->follows != NULL
                       ? open(sandbox->follows, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                       : -1;
    if (fd < 0 || file_read_fd(fd, TOKEN_TEXT_MAX, text, NULL) != REMIT_OK)
        return false;
    hash_hex(buffer_span(text), hash);
    return true;
}

static bool file_has_moved_on(const struct sandbox *sandbox)
{
    SCOPED(buffer) text = {0};
    char hash[HASH_HEX_SIZE];
    return read_followed(sandbox, &text, hash) && !string_equal(hash, sandbox->followed);
}

remit_status renewal_check_not_revoked(const struct term *term, remit_error *err)
{
    for (; term != NULL; term = term->earlier)
        TRY(decide_not_revoked(term->context.token, err));
    return REMIT_OK;
}

static remit_status accept_offer(struct sandbox *sandbox, struct offer *offer, remit_error *err)
{
    const remit_token *current = sandbox->term->context.token;
    const remit_status alive = decide_alive(offer->token, err);
    if (!error_is_stale(alive, err))
        TRY(alive);
    const remit_status earlier = renewal_check_not_revoked(sandbox->term, err);
    if (!error_is_stale(earlier, err))
        TRY(earlier);
    if (!token_covers(token_parsed(offer->token), token_parsed(current)))
        return end_as_replaced(sandbox, err);
    /* Another sandbox of the line may be a renewal ahead, which takes nothing from this one. */
    bool is_earlier = false;
    const remit_status kept =
        holder_add_token(sandbox->scratch.directory, offer->token, &is_earlier, err);
    if (kept != REMIT_CONFLICT)
        TRY(kept);
    else if (!is_earlier && offer->is_from_file && file_has_moved_on(sandbox))
        return REMIT_OK;
    else if (!is_earlier)
        return end_as_replaced(sandbox, err);
    /* Only a lasting sandbox can gain the name of a registered server. */
    if (sandbox_is_lasting(sandbox) ||
        !token_differs_only_in_tools(token_parsed(offer->token), token_parsed(current)))
        offer->needs_view |= !offer->is_narrowed && !has_same_rules(offer->token, current);
    TRY(token_inherit(offer->token, current, err));
    TRY(share_text(sandbox, offer->text, err));
    return begin_term(sandbox, offer, err);
}

static bool has_grant(const struct term *term, const remit_token *token)
{
    return string_equal(remit_token_grant_id(term->context.token), remit_token_grant_id(token));
}

/* A call may bring an older token than the sandbox has. An update may shorten its life. */
static bool is_newer(const struct sandbox *sandbox, const remit_token *token, bool is_update)
{
    const remit_token *current = sandbox->term->context.token;
    if (has_grant(sandbox->term, token))
        return false;
    return is_update || remit_token_expiry(token) > remit_token_expiry(current) ||
           !has_same_rules(token, current);
}

static bool was_replaced(const struct sandbox *sandbox, const remit_token *token)
{
    for (const struct term *term = sandbox->term->earlier; term != NULL; term = term->earlier)
        if (has_grant(term, token))
            return !token_covers(token_parsed(token), token_parsed(sandbox->term->context.token));
    return false;
}

static remit_status check_flags(unsigned own, unsigned asked, remit_error *err)
{
    if (((own ^ asked) & FIXED_FLAGS) != 0 || (asked & ~own & REMIT_RUN_BLANK_ENV) != 0)
        return FAIL_INPUT(err, "the token's lasting sandbox was started with other flags for "
                               "--fixed-view, --no-undo or --blank-env");
    return REMIT_OK;
}

/* Of a token that is no news, only the paths that it reserves are taken. */
static remit_status offer_current(const struct sandbox *sandbox, struct offer *offer,
                                  remit_error *err)
{
    SCOPED(offer) brought = *offer;
    SCOPED(buffer) current = {0};
    offer->token = NULL;
    offer->text = NULL;
    token_export(sandbox->term->context.token, &current);
    TRY(buffer_check(&current, err));
    TRY(token_import(buffer_span(&current), &offer->token, err));
    return token_inherit(offer->token, brought.token, err);
}

static bool shows_reserved(const struct view *view, const remit_token *token)
{
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        SCOPE_FOREACH(entry, token_reserved(token, i))
            if (view_access(view, entry->name, type_without_links(entry->name)) != ACCESS_NONE)
                return true;
    return false;
}

static remit_status join(struct sandbox *sandbox, const struct sandbox_spec *spec, remit_error *err)
{
    const bool is_update = (spec->flags & REMIT_RUN_KEEP) == 0;
    SCOPED(offer) offer = {.text = spec->token_text, .words = spec->words};
    TRY(token_import(spec->token, &offer.token, err));
    if (was_replaced(sandbox, offer.token))
        return FAIL(err, REMIT_CONFLICT, "the token has just been replaced");
    if (!is_update) {
        TRY(check_flags(sandbox->spec->flags, spec->flags, err));
        TRY(sandbox_add_extras(sandbox, spec, &offer.needs_view, err));
    }
    if ((sandbox->spec->flags & REMIT_RUN_KEEP) != 0)
        TRY(start_following(sandbox, spec->follows, offer.token, err));
    const bool reserves_more = token_reserves_more(offer.token, sandbox->term->context.token);
    offer.needs_view |= reserves_more && shows_reserved(sandbox->term->view, offer.token);
    if (!is_newer(sandbox, offer.token, is_update)) {
        if (!offer.needs_view && !reserves_more)
            return refresh(sandbox, err);
        TRY(offer_current(sandbox, &offer, err));
    }
    TRY(accept_offer(sandbox, &offer, err));
    return refresh(sandbox, err);
}

remit_status renewal_join(struct sandbox *sandbox, const struct sandbox_spec *spec,
                          remit_error *err)
{
    pthread_mutex_lock(&sandbox->renewing);
    const remit_status status = join(sandbox, spec, err);
    pthread_mutex_unlock(&sandbox->renewing);
    return status;
}

/* Remit writes the files in its home, and gives a running task only that task's tokens. */
static bool is_successor(const struct sandbox *sandbox, const remit_token *token)
{
    const remit_token *current = sandbox->term->context.token;
    const struct claims *old = token_claims(current);
    const struct claims *new = token_claims(token);
    return string_equal(old->user, new->user) && string_equal(old->task, new->task) &&
           (string_equal(grant_line(old->grant_id), grant_line(new->grant_id)) ||
            home_holds_running_token(token_home(current), sandbox->follows));
}

/* REMIT_CONFLICT if the file now holds a token of some other sandbox. */
static remit_status read_offer(struct sandbox *sandbox, struct span text, char **carried,
                               struct offer *out, remit_error *err)
{
    const struct term *first = sandbox->term;
    while (first->earlier != NULL)
        first = first->earlier;
    const remit_token *original = first->context.token;
    TRY(token_carry_forward(token_parsed(original), text, carried, &out->is_narrowed, err));
    if (sandbox->verifier == NULL)
        TRY(remit_verifier_open(token_home(original), &sandbox->verifier, err));
    out->text = *carried;
    TRY(token_authenticate(sandbox->verifier, span_of(*carried), sandbox->follows, &out->token,
                           err));
    return is_successor(sandbox, out->token) ? REMIT_OK : REMIT_CONFLICT;
}

static bool follow(struct sandbox *sandbox)
{
    SCOPED(buffer) text = {0};
    char hash[HASH_HEX_SIZE];
    if (!read_followed(sandbox, &text, hash))
        return false;
    if (string_equal(hash, sandbox->followed))
        return true;
    SCOPED_STRING carried = NULL;
    SCOPED(offer) offer = {.is_from_file = true};
    remit_error error;
    const remit_status status = read_offer(sandbox, buffer_span(&text), &carried, &offer, &error);
    /* It may be half written, or have a key that this host is about to get. */
    if (status != REMIT_OK && status != REMIT_CONFLICT)
        return true;
    memcpy(sandbox->followed, hash, sizeof hash);
    if (status == REMIT_OK && is_newer(sandbox, offer.token, true) &&
        !string_equal(remit_token_grant_id(offer.token), sandbox->first_followed) &&
        !was_replaced(sandbox, offer.token) && accept_offer(sandbox, &offer, &error) != REMIT_OK &&
        !sandbox_is_ending(sandbox))
        view_notify(sandbox->term->view, "the renewed token: %s", error.message);
    return true;
}

bool renewal_catch_up(struct sandbox *sandbox)
{
    pthread_mutex_lock(&sandbox->renewing);
    const bool is_followed = follow(sandbox);
    pthread_mutex_unlock(&sandbox->renewing);
    return is_followed;
}

static void refresh_for_owner(struct sandbox *sandbox)
{
    remit_error error;
    pthread_mutex_lock(&sandbox->renewing);
    if (refresh(sandbox, &error) != REMIT_OK && !sandbox_is_ending(sandbox))
        view_notify(sandbox->term->view, "%s", error.message);
    pthread_mutex_unlock(&sandbox->renewing);
}

/* In a thread, since a wider view takes a search, and a revocation must not wait for that. */
static void *follow_repeatedly(void *context)
{
    struct sandbox *sandbox = context;
    for (unsigned round = 1; !sandbox_is_ending(sandbox); round++) {
        usleep(TOKEN_POLL_MS * 1000);
        renewal_catch_up(sandbox);
        if ((sandbox->spec->flags & RUN_OWNS_SANDBOX) != 0 && round % ROUNDS_PER_REFRESH == 0)
            refresh_for_owner(sandbox);
    }
    return NULL;
}

remit_status renewal_start(struct sandbox *sandbox, remit_error *err)
{
    TRY(share_text(sandbox, sandbox->spec->token_text, err));
    if (sandbox_may_renew(sandbox) && !thread_start(follow_repeatedly, sandbox))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");
    return REMIT_OK;
}
