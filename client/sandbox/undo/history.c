#include "sandbox/undo/history_parts.h"

#include "sandbox/undo/expected.h"
#include "sandbox/undo/log.h"

#include <inttypes.h>
#include <stdio.h>

/* A file with several names, each of which shows what was done under another. */
struct shared_inode {
    size_t first;     /* the item that noted it first */
    uint32_t session; /* the last one to note it */
    struct file_state after;
    bool was_edited;
};

struct merge {
    struct history *history;
    json_t *by_path;
    json_t *by_inode;
    struct shared_inode *inodes;
    size_t inode_count;
};

static void merge_clear(struct merge *merge)
{
    json_decref(merge->by_path);
    json_decref(merge->by_inode);
    free(merge->inodes);
}

struct inode_key inode_key(const struct file_state *state)
{
    struct inode_key key;
    (void)snprintf(key.text, sizeof key.text, "%" PRIx64 "-%" PRIx64 "-%" PRIx64, state->device,
                   state->inode, state->born);
    return key;
}

bool table_get(const json_t *table, const char *key, size_t *out)
{
    const json_t *value = json_object_get(table, key);
    *out = (size_t)json_integer_value(value);
    return value != NULL;
}

remit_status table_set(json_t *table, const char *key, size_t value, remit_error *err)
{
    if (json_object_set_new_nocheck(table, key, json_integer((json_int_t)value)) != 0)
        return FAIL_MEMORY(err);
    return REMIT_OK;
}

static struct shared_inode *find_inode(const struct merge *merge, const struct file_state *state)
{
    size_t index = 0;
    if (merge->inodes == NULL || state->mode == 0 ||
        !table_get(merge->by_inode, inode_key(state).text, &index))
        return NULL;
    return &merge->inodes[index];
}

/* Without a birth time, a number that was given out again could pass for the same inode. */
static remit_status add_inode(struct merge *merge, const struct item *item,
                              const struct record *record, remit_error *err)
{
    const struct file_state *state = &record->state;
    if (S_ISDIR(state->mode) || state->links < 2 || state->born == 0)
        return REMIT_OK;
    struct shared_inode *inodes = array_grow(merge->inodes, merge->inode_count, sizeof *inodes);
    if (inodes == NULL)
        return FAIL_MEMORY(err);
    merge->inodes = inodes;
    inodes[merge->inode_count] =
        (struct shared_inode){(size_t)(item - merge->history->items), record->session};
    return table_set(merge->by_inode, inode_key(state).text, merge->inode_count++, err);
}

static remit_status find_item(struct merge *merge, const char *path, struct item **out,
                              remit_error *err)
{
    struct history *history = merge->history;
    size_t index = 0;
    if (history->items == NULL || !table_get(merge->by_path, path, &index)) {
        struct item *items = array_grow(history->items, history->count, sizeof *items);
        if (items == NULL)
            return FAIL_MEMORY(err);
        history->items = items;
        index = history->count;
        items[index] = (struct item){0};
        TRY(string_copy(path, &items[index].path, err));
        history->count++;
        TRY(table_set(merge->by_path, path, index, err));
    }
    *out = &history->items[index];
    return REMIT_OK;
}

static void reset_item(struct item *item)
{
    buffer_clear(&item->extra);
    *item = (struct item){item->path, .named = item->named};
}

static void take_content(struct item *item, const struct record *record)
{
    if ((record->flags & RECORD_RISKS_CONTENT) == 0 || item->content.mode != 0 ||
        !S_ISREG(item->before.mode) || !S_ISREG(record->state.mode))
        return;
    item->content = record->state;
    item->is_ignored = (record->flags & RECORD_IGNORED) != 0;
}

/* If the task has written the file under another name, this record has that result. */
static remit_status start_item(struct merge *merge, struct item *item, const struct record *record,
                               remit_error *err)
{
    reset_item(item);
    struct shared_inode *inode = find_inode(merge, &record->state);
    const struct item *first = inode != NULL ? &merge->history->items[inode->first] : NULL;
    const bool is_shared = first != NULL && file_state_same_inode(&first->before, &record->state);
    struct span extra = record->extra;
    item->is_active = true;
    item->before = record->state;
    if (is_shared) {
        inode->was_edited |= inode->session != record->session &&
                             !file_state_is_untouched(&inode->after, &record->state);
        item->before = first->before;
        item->content = first->content;
        extra = buffer_span(&first->extra);
    } else {
        TRY(add_inode(merge, item, record, err));
    }
    if (extra.len > 0)
        buffer_add(&item->extra, extra.data, extra.len);
    return buffer_check(&item->extra, err);
}

/* Brings in what the task did to the same inode under other names. */
static void follow_inode(const struct merge *merge, struct item *item)
{
    const struct shared_inode *inode = find_inode(merge, &item->after);
    if (inode != NULL && inode->after.mode != 0)
        item->after = inode->after;
    if (inode != NULL && inode->was_edited)
        item->was_edited_between = true;
}

bool item_is_as_left(const struct item *item, const struct file_state *state)
{
    if (item->is_unseen)
        return S_ISDIR(state->mode) || state->changed <= item->after.changed;
    return file_state_is_untouched(&item->after, state);
}

/* Has the record's session changed the same file already, under another name? */
static bool is_own_work(const struct merge *merge, const struct item *item,
                        const struct record *record)
{
    const struct shared_inode *inode = find_inode(merge, &record->state);
    return inode != NULL && inode->session == record->session &&
           file_state_same_inode(&item->after, &record->state);
}

static remit_status merge_before(struct merge *merge, struct item *item,
                                 const struct record *record, remit_error *err)
{
    follow_inode(merge, item);
    const bool is_edited = item->is_active && item->open_sessions == 0 &&
                           !item_is_as_left(item, &record->state) &&
                           !is_own_work(merge, item, record);
    /* If the task had left the path as it found it, the user's version is the one to go back to. */
    const bool starts_anew = is_edited && !item->was_edited_between && !item->is_unseen &&
                             file_state_is_untouched(&item->before, &item->after);
    if (!item->is_active || starts_anew)
        TRY(start_item(merge, item, record, err));
    else if (is_edited)
        item->was_edited_between = true;

    struct shared_inode *inode = find_inode(merge, &record->state);
    if (inode != NULL) {
        inode->session = record->session;
        inode->was_edited |= item->was_edited_between;
        item->was_edited_between = inode->was_edited;
    }
    take_content(item, record);
    item->open_sessions++;
    item->is_by_tool |= (record->flags & RECORD_BY_TOOL) != 0;
    item->is_undoing = false;
    item->opened_mode = 0;
    return REMIT_OK;
}

static remit_status merge_shared(struct merge *merge, const struct item *item,
                                 const struct record *record, remit_error *err)
{
    if (find_inode(merge, &record->state) == NULL)
        TRY(add_inode(merge, item, record, err));
    struct shared_inode *inode = find_inode(merge, &record->state);
    if (inode != NULL)
        inode->after = record->state;
    return REMIT_OK;
}

static remit_status merge_after(struct merge *merge, struct item *item, const struct record *record,
                                remit_error *err)
{
    item->open_sessions -= item->open_sessions > 0;
    item->is_by_tool &= item->open_sessions > 0;
    item->after = record->state;
    item->is_unseen = (record->flags & RECORD_UNSEEN) != 0;
    return merge_shared(merge, item, record, err);
}

static remit_status merge_record(struct merge *merge, const struct record *record, remit_error *err)
{
    struct item *item = NULL;
    TRY(find_item(merge, record->path, &item, err));
    switch (record->type) {
    case RECORD_BEFORE:
        return merge_before(merge, item, record, err);
    case RECORD_AFTER:
        return merge_after(merge, item, record, err);
    case RECORD_SHARED:
        return merge_shared(merge, item, record, err);
    case RECORD_CONTENT:
        take_content(item, record);
        return REMIT_OK;
    case RECORD_NAMES:
        buffer_add(&item->named, record->extra.data, record->extra.len);
        buffer_add_byte(&item->named, '\0');
        return buffer_check(&item->named, err);
    case RECORD_LINKED:
        return REMIT_OK;
    case RECORD_OPENED:
        item->opened_mode = record->state.mode;
        return REMIT_OK;
    case RECORD_UNDOING:
        item->is_undoing = true;
        return REMIT_OK;
    case RECORD_UNDONE:
        json_object_del(merge->by_inode, inode_key(&item->before).text);
        buffer_clear(&item->named);
        reset_item(item);
        return REMIT_OK;
    }
    return FAIL(err, REMIT_SETUP, "the journal was written by a later version of Remit");
}

/* A slash sorts first, so that all that is below a directory follows it at once. */
static int compare_paths(struct span a, const char *b)
{
    size_t at = 0;
    while (at < a.len && a.data[at] == b[at])
        at++;
    const int of_a = at == a.len ? -1 : (unsigned char)a.data[at];
    const int of_b = b[at] == '\0' ? -1 : (unsigned char)b[at];
    return (of_a == '/' ? 0 : of_a) - (of_b == '/' ? 0 : of_b);
}

static int compare_items(const void *a, const void *b)
{
    return compare_paths(span_of(((const struct item *)a)->path), ((const struct item *)b)->path);
}

remit_status history_load(struct history *history, remit_error *err)
{
    if (history->store.header == NULL)
        return REMIT_OK;
    expected_settle(&history->store, history->store.is_locked ? "/" : NULL);
    SCOPED(merge) merge = {history, json_object(), json_object()};
    SCOPED(log_reader) reader = {&history->store};
    for (struct record record; log_next(&reader, &record);)
        TRY(merge_record(&merge, &record, err));
    if (reader.has_failed)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot read %.512s/log", history->store.path);
    for (size_t i = 0; i < history->count; i++)
        follow_inode(&merge, &history->items[i]);
    if (history->items != NULL)
        qsort(history->items, history->count, sizeof *history->items, compare_items);
    return REMIT_OK;
}

size_t history_first_below(const struct history *history, struct span directory)
{
    size_t low = 0;
    for (size_t high = history->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_paths(directory, history->items[middle].path) >= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool history_is_below(const struct history *history, size_t index, struct span directory)
{
    return index < history->count &&
           strncmp(history->items[index].path, directory.data, directory.len) == 0 &&
           history->items[index].path[directory.len] == '/';
}

struct item *history_find(const struct history *history, struct span path)
{
    const size_t next = history_first_below(history, path);
    if (next == 0 || compare_paths(path, history->items[next - 1].path) != 0)
        return NULL;
    return &history->items[next - 1];
}

void history_clear(struct history *history)
{
    for (size_t i = 0; i < history->count; i++) {
        free(history->items[i].path);
        buffer_clear(&history->items[i].extra);
        buffer_clear(&history->items[i].named);
    }
    free(history->items);
    store_clear(&history->store);
}
