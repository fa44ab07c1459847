/* Where a repository's branches and tags were before the task, and where they are now. */
#include "sandbox/undo/history_parts.h"

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    REFS_MAX = 256 * 1024 * 1024,
    VALUE_MAX = 200
};

/* False only if something is there that cannot be read. */
static bool read_file(int fd, struct buffer *out)
{
    struct stat info;
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR;
    return fstat(fd, &info) == 0 &&
           (!S_ISREG(info.st_mode) || file_read_fd(fd, REFS_MAX, out, NULL) == REMIT_OK);
}

/* `history` is NULL for the file as it is now. */
static bool read_version(const struct history *history, struct span repository, const char *name,
                         struct buffer *out)
{
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%.*s/%s", (int)repository.len, repository.data, name);
    const struct item *item = history != NULL ? history_find(history, buffer_span(&path)) : NULL;
    if (item == NULL || item->change == NET_NONE || item->has_same_content || item->is_done) {
        SCOPED_FD file = tree_open(AT_FDCWD, buffer_text(&path), O_RDONLY | O_NONBLOCK | O_NOCTTY);
        return read_file(file, out);
    }
    if (!S_ISREG(item->before.mode))
        return true;
    SCOPED_FD kept = content_open(&history->store, &item->content);
    return kept >= 0 && read_file(kept, out);
}

static bool set_text(json_t *object, struct span key, struct span value)
{
    SCOPED_STRING name = strndup(key.data, key.len);
    const size_t len = value.len < VALUE_MAX ? value.len : VALUE_MAX;
    return name != NULL &&
           json_object_set_new_nocheck(object, name, json_stringn_nocheck(value.data, len)) == 0;
}

static bool read_packed(const struct history *history, struct span repository, json_t *out)
{
    SCOPED(buffer) text = {0};
    if (!read_version(history, repository, "packed-refs", &text))
        return false;
    for (struct span rest = buffer_span(&text), line, id; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        if (span_split(&line, ' ', &id) && !span_equal(id, span_of("#")) &&
            !set_text(out, line, id))
            return false;
    }
    return true;
}

bool ref_is_packed(const struct item *item)
{
    const char *name = item->path + item->git_len + 1;
    if (!S_ISREG(item->before.mode) || !string_starts(name, "refs/"))
        return false;
    json_auto_t *packed = json_object();
    return read_packed(NULL, (struct span){item->path, item->git_len}, packed) &&
           json_object_get(packed, name) != NULL;
}

struct ref_tables {
    const struct history *history;
    struct span repository;
    json_t *packed_before;
    json_t *packed_now;
    bool knows_packed_before;
};

static void ref_tables_clear(struct ref_tables *tables)
{
    json_decref(tables->packed_before);
    json_decref(tables->packed_now);
}

/* "" if there is no such ref, and "unknown" if its file was not kept. */
static json_t *read_ref(const struct ref_tables *tables, const char *name, bool is_before)
{
    SCOPED(buffer) text = {0};
    if (!read_version(is_before ? tables->history : NULL, tables->repository, name, &text) ||
        (text.len == 0 && is_before && !tables->knows_packed_before))
        return json_string("unknown");
    if (text.len == 0)
        buffer_add_string(
            &text, document_text(is_before ? tables->packed_before : tables->packed_now, name));
    struct span value = text_trim(buffer_span(&text));
    span_skip(&value, "ref: ");
    SCOPED_STRING copy = strndup(value.data, value.len);
    return copy == NULL ? NULL : document_safe_string(copy, VALUE_MAX);
}

static remit_status add_row(struct span repository, const char *name, json_t *was, json_t *now,
                            json_t *out, remit_error *err)
{
    SCOPED_STRING directory = strndup(repository.data, repository.len);
    if (directory == NULL)
        return FAIL_MEMORY(err);
    return document_append(out,
                           json_pack("{s:o,s:o,s:O,s:O}", "git_directory",
                                     document_safe_string(directory, PATH_MAX), "ref",
                                     document_safe_string(name, PATH_MAX), "was", was, "now", now),
                           err);
}

static remit_status add_if_moved(const struct ref_tables *tables, const char *name, json_t *out,
                                 remit_error *err)
{
    if (!string_equal(name, "HEAD") && !string_equal(name, "refs/stash") &&
        !string_starts(name, "refs/heads/") && !string_starts(name, "refs/tags/"))
        return REMIT_OK;
    json_auto_t *was = read_ref(tables, name, true);
    json_auto_t *now = read_ref(tables, name, false);
    if (was != NULL && (json_string_length(was) == 0 || json_equal(was, now)))
        return REMIT_OK;
    return add_row(tables->repository, name, was, now, out, err);
}

/* Each line of a reflog starts with the old id and the new one. The newest comes last. */
static remit_status read_stashes(const struct history *history, struct span repository, json_t *out,
                                 remit_error *err)
{
    SCOPED(buffer) text = {0};
    if (!read_version(history, repository, "logs/refs/stash", &text))
        return REMIT_OK;
    for (struct span rest = buffer_span(&text), line, id; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        span_split(&line, ' ', &id);
        span_split(&line, ' ', &id);
        SCOPED_STRING copy = strndup(id.data, id.len);
        TRY(document_append(out, copy == NULL ? NULL : document_safe_string(copy, VALUE_MAX), err));
    }
    return REMIT_OK;
}

/* Only the newest stash is a ref. The others are no more than lines in its log. */
static remit_status add_dropped_stashes(const struct history *history, struct span repository,
                                        json_t *out, remit_error *err)
{
    json_auto_t *before = json_array();
    json_auto_t *now = json_array();
    json_auto_t *left = json_object();
    json_auto_t *gone = json_string("");
    TRY(read_stashes(history, repository, before, err));
    TRY(read_stashes(NULL, repository, now, err));
    for (size_t i = 0; i < json_array_size(now); i++)
        TRY(table_set(left, json_string_value(json_array_get(now, i)), 0, err));
    const size_t count = json_array_size(before);
    for (size_t age = 1; age < count; age++) {
        json_t *id = json_array_get(before, count - 1 - age);
        char name[sizeof "stash@{18446744073709551615}"];
        (void)snprintf(name, sizeof name, "stash@{%zu}", age);
        if (json_object_get(left, json_string_value(id)) == NULL)
            TRY(add_row(repository, name, id, gone, out, err));
    }
    return REMIT_OK;
}

static remit_status add_repository(const struct history *history, struct span repository,
                                   json_t *out, remit_error *err)
{
    SCOPED(ref_tables) tables = {history, repository, json_object(), json_object()};
    tables.knows_packed_before = read_packed(history, repository, tables.packed_before);
    read_packed(NULL, repository, tables.packed_now);
    json_auto_t *names = json_object();
    for (size_t i = history_first_below(history, repository);
         history_is_below(history, i, repository); i++) {
        const struct item *item = &history->items[i];
        if (item->change != NET_NONE && (S_ISREG(item->before.mode) || S_ISREG(item->now.mode)))
            TRY(table_set(names, item->path + repository.len + 1, 0, err));
    }
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(tables.packed_before, name, value)
        if (!json_equal(value, json_object_get(tables.packed_now, name)))
            TRY(table_set(names, name, 0, err));
    json_object_foreach(names, name, value)
        TRY(add_if_moved(&tables, name, out, err));
    return add_dropped_stashes(history, repository, out, err);
}

remit_status history_moved_refs(const struct history *history, json_t *out, remit_error *err)
{
    for (size_t i = 0; i < history->count; i++) {
        const struct item *item = &history->items[i];
        if (item->git_len == 0)
            continue;
        const struct span repository = {item->path, item->git_len};
        TRY(add_repository(history, repository, out, err));
        while (history_is_below(history, i + 1, repository))
            i++;
    }
    return REMIT_OK;
}
