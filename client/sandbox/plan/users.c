/*
 * The sandbox's passwd and group. No directory service can be reached from inside, so the current
 * user and groups are added if only one of those knows them. The JVM and ssh take the home from
 * passwd and not from $HOME, so the user's line names the sandbox's.
 */
#include "sandbox/plan/baseline_parts.h"

#include "base/file.h"
#include "base/text.h"

#include <grp.h>
#include <pwd.h>

enum {
    TABLE_MAX = 16 * 1024 * 1024,
    ID_FIELD = 2,
    HOME_FIELD = 5,
    GROUPS_MAX = 1024
};

/* One of the host's two files. */
struct user_table {
    struct resolved_path file;
    struct buffer text;
};

static void user_table_clear(struct user_table *table)
{
    resolved_path_clear(&table->file);
    buffer_clear(&table->text);
}

/* False if it must stay as it is: the token denies or pins it, or may write it. */
static bool read_table(const struct view *view, const char *path, struct user_table *out)
{
    if (path_resolve(path, 0, &out->file, NULL) != REMIT_OK || out->file.type != S_IFREG ||
        view_access(view, out->file.path, S_IFREG) != ACCESS_READ ||
        decide_not_hidden(&view->context, &out->file, NULL) != REMIT_OK)
        return false;
    for (size_t i = 0; i < view->points.count; i++) {
        const struct mount *point = &view->points.items[i];
        if (string_equal(point->path, out->file.path) &&
            (point->is_copy || (point->type == MOUNT_SELF && point->access == ACCESS_NONE)))
            return false;
    }
    return file_read(out->file.path, TABLE_MAX, &out->text, NULL) == REMIT_OK;
}

static struct span field_of(struct span line, int index)
{
    struct span field;
    for (int i = 0; i <= index; i++)
        span_split(&line, ':', &field);
    return field;
}

static bool find_line(const struct buffer *text, unsigned id, struct span *line)
{
    for (struct span rest = buffer_span(text); rest.len > 0;) {
        int64_t found = 0;
        span_split(&rest, '\n', line);
        if (text_to_number(field_of(*line, ID_FIELD), UINT_MAX, &found) && found == id &&
            line->data[0] != '#')
            return true;
    }
    return false;
}

static const char *as_field(const char *text)
{
    return text != NULL && strpbrk(text, ":\n") == NULL ? text : "";
}

static void end_last_line(struct buffer *text)
{
    if (text->len > 0 && text->data[text->len - 1] != '\n')
        buffer_add_byte(text, '\n');
}

static void add_user_line(struct buffer *text)
{
    const struct passwd *user = getpwuid(geteuid());
    if (user == NULL)
        return;
    end_last_line(text);
    buffer_printf(text, "%s:x:%u:%u:%s::%s\n", as_field(user->pw_name), user->pw_uid, user->pw_gid,
                  as_field(user->pw_gecos), as_field(user->pw_shell));
}

/* `name` gets the user's, if it is known. */
static remit_status add_passwd(struct view *view, struct buffer *name, remit_error *err)
{
    SCOPED(user_table) table = {0};
    struct span line;
    if (!read_table(view, ETC "/passwd", &table))
        return REMIT_OK;
    if (!find_line(&table.text, geteuid(), &line))
        add_user_line(&table.text);
    TRY(buffer_check(&table.text, err));
    if (!find_line(&table.text, geteuid(), &line))
        return REMIT_OK;
    buffer_add(name, line.data, field_of(line, 0).len);

    const struct span home = field_of(line, HOME_FIELD);
    if (span_equal(home, span_of(view->home)))
        return REMIT_OK;
    const size_t before = (size_t)(home.data - table.text.data);
    SCOPED(buffer) made = {0};
    buffer_add(&made, table.text.data, before);
    buffer_add_string(&made, as_field(view->home));
    buffer_add(&made, home.data + home.len, table.text.len - before - home.len);
    TRY(buffer_check(&made, err));
    return view_add_file(view, table.file.path, buffer_span(&made), err);
}

static remit_status add_group(struct view *view, const char *user, remit_error *err)
{
    SCOPED(user_table) table = {0};
    if (!read_table(view, ETC "/group", &table))
        return REMIT_OK;
    const size_t len = table.text.len;
    gid_t ids[1 + GROUPS_MAX] = {getegid()};
    const int others = getgroups(GROUPS_MAX, ids + 1);
    for (int i = 0; i == 0 || i <= others; i++) {
        struct span line;
        const struct group *group = find_line(&table.text, ids[i], &line) ? NULL : getgrgid(ids[i]);
        if (group == NULL)
            continue;
        end_last_line(&table.text);
        buffer_printf(&table.text, "%s:x:%u:%s\n", as_field(group->gr_name), ids[i],
                      i == 0 ? "" : user);
    }
    TRY(buffer_check(&table.text, err));
    if (table.text.len == len)
        return REMIT_OK;
    return view_add_file(view, table.file.path, buffer_span(&table.text), err);
}

remit_status users_add(struct view *view, remit_error *err)
{
    SCOPED(buffer) name = {0};
    TRY(add_passwd(view, &name, err));
    TRY(buffer_check(&name, err));
    return add_group(view, buffer_text(&name), err);
}
