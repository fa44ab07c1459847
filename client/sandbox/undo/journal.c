/* Which paths a change touches. session.c notes each. */
#include "sandbox/undo/journal.h"

#include "base/file.h"
#include "base/tree.h"
#include "sandbox/undo/expected.h"
#include "sandbox/undo/session.h"
#include "scope/path.h"
#include "token/claims.h"
#include "verify/verifier.h"

#include <fcntl.h>

enum {
    ORIGINAL_MAX = 1024 * 1024
};

remit_status journal_open(const remit_token *token, bool keeps_content,
                          void (*notify)(const char *message), struct journal **out,
                          remit_error *err)
{
    int64_t limit = 0;
    TRY(budget_read_limit(&limit, err));
    struct journal *journal = malloc(sizeof *journal);
    if (journal == NULL)
        return FAIL_MEMORY(err);
    *journal = (struct journal){token, keeps_content, .store = STORE_CLOSED,
                                .budget = {&journal->store, notify, limit}};
    /* A command that changes nothing can do without. The first change tries again. */
    if (store_join(&journal->store, token_home(token), token_claims(token)->task, NULL) != REMIT_OK)
        store_clear(&journal->store);
    *out = journal;
    return REMIT_OK;
}

static remit_status join(struct store *store, const remit_token *token, remit_error *err)
{
    if (store->task >= 0)
        return REMIT_OK;
    store_clear(store);
    return store_join(store, token_home(token), token_claims(token)->task, err);
}

remit_status journal_open_common(struct journal *journal, const char *name, int *out,
                                 remit_error *err)
{
    TRY(join(&journal->store, journal->token, err));
    *out = openat(journal->store.tasks, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (*out < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot open %s beside %.512s", name,
                          journal->store.path);
    return REMIT_OK;
}

static remit_status attach(struct store *store, const remit_token *token, remit_error *err)
{
    TRY(join(store, token, err));
    return store->header != NULL ? REMIT_OK : store_attach(store, token_claims(token)->user, err);
}

static remit_status prepare(struct journal *journal, remit_error *err)
{
    if (journal->session.number == 0) {
        TRY(attach(&journal->store, journal->token, err));
        expected_settle(&journal->store, NULL);
        const off_t end = lseek(journal->store.log, 0, SEEK_END);
        journal->session.start = end < 0 ? 0 : end;
        journal->session.number = ++journal->store.header->sessions;
    }
    journal->fault = 0;
    if (!budget_settle(&journal->budget))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot keep an earlier file");
    return REMIT_OK;
}

/* Lack of room refuses no change. A fault does, since the change may be tried again. */
static remit_status check_fault(const struct journal *journal, remit_error *err)
{
    errno = journal->fault;
    return errno == 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot keep its old state");
}

static void note_end(struct journal *journal, const struct change_end *end, enum risk risk)
{
    session_note(journal, end->resolved.path, end->info.st_mode == 0 ? -1 : end->parent, risk);
    if (risk == RISK_UNLINK && !S_ISDIR(end->info.st_mode) && end->info.st_nlink > 1)
        session_note_shared(journal, end->resolved.path, end->parent);
}

/* A directory that moves: each path below it goes, and the same one comes below its new name. */
struct move {
    struct journal *journal;
    struct buffer from;
    struct buffer to;
    struct cursor cursor; /* for `to`, where an exchange finds something */
};

static void move_clear(struct move *move)
{
    buffer_clear(&move->from);
    buffer_clear(&move->to);
    cursor_clear(&move->cursor);
}

static void note_entries(struct move *move, int parent, const char *name)
{
    const size_t from_len = move->from.len;
    const size_t to_len = move->to.len;
    SCOPED(listing) listing = {0};
    const bool is_open = listing_open(&listing, parent, name);
    for (const struct dirent *entry; is_open && (entry = listing_next(&listing)) != NULL;) {
        buffer_printf(&move->from, "/%s", entry->d_name);
        buffer_printf(&move->to, "/%s", entry->d_name);
        if (move->from.failed || move->to.failed) {
            move->journal->fault = ENOMEM;
        } else if (move->from.len >= PATH_MAX || move->to.len >= PATH_MAX) {
            session_note_gap(move->journal, buffer_text(&move->from), "its path is too long");
        } else {
            session_note(move->journal, move->from.data, dirfd(listing.stream), RISK_CONTENT);
            const int other = cursor_parent(&move->cursor, move->to.data);
            if (other >= 0 || errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
                session_note(move->journal, move->to.data, other, RISK_CONTENT);
            else if (os_error_is_fault(errno))
                move->journal->fault = errno;
            if (listing_type(&listing, entry) == S_IFDIR)
                note_entries(move, dirfd(listing.stream), entry->d_name);
        }
        buffer_truncate(&move->from, from_len);
        buffer_truncate(&move->to, to_len);
    }
    if (!is_open || errno != 0)
        session_note_failure(move->journal, buffer_text(&move->from));
}

static void note_move(struct journal *journal, const struct change_end *from,
                      const struct change_end *to)
{
    if (!S_ISDIR(from->info.st_mode))
        return;
    SCOPED(move) move = {journal, .cursor.fd = -1};
    buffer_add_string(&move.from, from->resolved.path);
    buffer_add_string(&move.to, to->resolved.path);
    note_entries(&move, from->parent, path_base(from->resolved.path));
}

remit_status journal_before_change(struct journal *journal, const struct change *change,
                                   remit_error *err)
{
    TRY(prepare(journal, err));
    const struct change_end *source = &change->source;
    const struct change_end *target = &change->target;
    switch (change->type) {
    case CHANGE_CREATE:
    case CHANGE_WRITE:
        note_end(journal, target, RISK_CONTENT);
        break;
    case CHANGE_METADATA:
        /* What cannot be read any more could not be kept when it is overwritten. */
        note_end(journal, target, change->may_block_reads ? RISK_CONTENT : RISK_METADATA);
        break;
    case CHANGE_REMOVE:
        note_end(journal, target, RISK_UNLINK);
        break;
    case CHANGE_LINK:
        /* From now on the source can be written under the new name. */
        if (!change->source_is_unnamed)
            note_end(journal, source, RISK_CONTENT);
        note_end(journal, target, RISK_CONTENT);
        break;
    case CHANGE_RENAME:
        /* It will fail, so no tree is copied for nothing. */
        if (change_end_has_entries(target))
            break;
        note_end(journal, source, RISK_CONTENT);
        note_move(journal, source, target);
        note_end(journal, target, RISK_UNLINK);
        break;
    case CHANGE_EXCHANGE:
        note_end(journal, source, RISK_CONTENT);
        note_end(journal, target, RISK_CONTENT);
        note_move(journal, source, target);
        note_move(journal, target, source);
        break;
    }
    return check_fault(journal, err);
}

void journal_after_failure(struct journal *journal)
{
    const int os_error = errno;
    budget_settle(&journal->budget);
    errno = os_error;
}

remit_status journal_before_tool(struct journal *journal, const char *path,
                                 const struct buffer *result, remit_error *err)
{
    TRY(prepare(journal, err));
    expected_settle(&journal->store, path);
    journal->is_for_tool = true;
    SCOPED(cursor) cursor = {.fd = -1};
    SCOPED_STRING copy = NULL;
    TRY(string_copy(path, &copy, err));
    /* Such tools make the directories that are missing. */
    for (int parent = -1; parent < 0 && copy[0] == '/'; *strrchr(copy, '/') = '\0') {
        parent = cursor_parent(&cursor, copy);
        if (parent < 0 && errno != ENOENT)
            break;
        session_note(journal, copy, parent, RISK_CONTENT);
    }
    TRY(check_fault(journal, err));
    if (result != NULL)
        expected_add(&journal->store, journal->session.number, path, buffer_span(result));
    return REMIT_OK;
}

remit_status journal_note_unobserved(const remit_token *token, remit_error *err)
{
    SCOPED(store) store = STORE_CLOSED;
    TRY(attach(&store, token, err));
    if ((store.header->gaps & GAP_UNOBSERVED) == 0)
        store.header->gaps |= GAP_UNOBSERVED;
    store_sweep(store.tasks, true);
    return REMIT_OK;
}

bool journal_task_made(struct journal *journal, const char *path)
{
    return attach(&journal->store, journal->token, NULL) == REMIT_OK &&
           session_first_found(journal, path) == FOUND_NOTHING;
}

bool journal_task_found(struct journal *journal, const char *path)
{
    return attach(&journal->store, journal->token, NULL) != REMIT_OK ||
           session_first_found(journal, path) == FOUND_SOMETHING;
}

bool journal_task_found_directory(struct journal *journal, const char *path)
{
    struct stat info;
    if (attach(&journal->store, journal->token, NULL) != REMIT_OK)
        return true;
    if (session_first_found(journal, path) == FOUND_UNCHANGED)
        return lstat(path, &info) == 0 && S_ISDIR(info.st_mode);
    return session_found_directory(journal, path);
}

static remit_status note_fact(struct journal *journal, enum record_type type, const char *path,
                              const char *extra, remit_error *err)
{
    TRY(prepare(journal, err));
    const struct record record = {type, 0, journal->session.number, path, .extra = span_of(extra)};
    if (!session_note_once(journal, &record))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot note %.512s for undo", path);
    return REMIT_OK;
}

remit_status journal_note_named(struct journal *journal, const char *path, const char *named,
                                remit_error *err)
{
    return note_fact(journal, RECORD_NAMES, path, named, err);
}

remit_status journal_note_replacing_link(struct journal *journal, const char *path,
                                         remit_error *err)
{
    return note_fact(journal, RECORD_LINKED, path, "", err);
}

void journal_replacing_links(struct journal *journal, struct buffer *out)
{
    if (attach(&journal->store, journal->token, NULL) == REMIT_OK)
        session_first_found(journal, "/");
    if (journal->replacing_links.len > 0)
        buffer_add(out, journal->replacing_links.data, journal->replacing_links.len);
}

bool journal_read_original(struct journal *journal, const char *path, struct buffer *out)
{
    struct file_state content;
    if (attach(&journal->store, journal->token, NULL) != REMIT_OK ||
        !session_find_original(journal, path, &content) ||
        !content_exists(&journal->store, &content, NULL))
        return false;
    SCOPED_FD kept = content_open(&journal->store, &content);
    return kept >= 0 && file_read_fd(kept, ORIGINAL_MAX, out, NULL) == REMIT_OK;
}

void journal_select_run(struct journal *journal, const char *run)
{
    if (string_equal(journal->session.run, run))
        return;
    struct session wanted = {0};
    memcpy(wanted.run, run, sizeof wanted.run);
    /* Without memory, the run shares the session of the last. */
    struct session *others = reallocarray(journal->others, journal->other_count + 1, sizeof wanted);
    if (others == NULL)
        return;
    journal->others = others;
    for (size_t i = 0; i < journal->other_count; i++)
        if (string_equal(others[i].run, run)) {
            wanted = others[i];
            others[i] = others[--journal->other_count];
        }
    if (journal->session.number != 0)
        others[journal->other_count++] = journal->session;
    journal->session = wanted;
}

void journal_end_run(struct journal *journal)
{
    if (journal->session.number == 0)
        return;
    budget_settle(&journal->budget);
    if (!journal->is_for_tool)
        session_finish(journal);
    hash_set_clear(&journal->session.paths);
    journal->session = (struct session){0};
    settled_clear(&journal->settled);
    journal->settled = (struct settled){0};
}

void journal_close(struct journal *journal)
{
    if (journal == NULL)
        return;
    for (journal_end_run(journal); journal->other_count > 0; journal_end_run(journal))
        journal->session = journal->others[--journal->other_count];
    free(journal->others);
    if (journal->store.task >= 0) {
        store_renew(&journal->store);
        store_sweep(journal->store.tasks, true);
    }
    store_clear(&journal->store);
    hash_set_clear(&journal->first_seen);
    ignore_clear(&journal->ignore);
    buffer_clear(&journal->records);
    buffer_clear(&journal->extra);
    buffer_clear(&journal->replacing_links);
    free(journal);
}
