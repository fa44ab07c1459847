#include "adapters/hook/ignored.h"

#include "git/ignore.h"

static void add_list(const char *directory, const char *name, struct buffer *lines)
{
    SCOPED(buffer) text = {0};
    if (git_ignore_read(directory, name, &text))
        buffer_printf(lines, "%s\n", text.data);
}

void ignore_lists_read(const struct ignore_lists *above, const char *directory,
                       struct ignore_lists *out)
{
    SCOPED(buffer) git = {0};
    buffer_printf(&git, "%s/.git", directory);
    const bool is_root = access(buffer_text(&git), F_OK) == 0;
    out->above = is_root ? NULL : above;
    out->directory_len = strlen(directory);
    out->is_in_repository = is_root || (above != NULL && above->is_in_repository);
    if (is_root)
        add_list(directory, ".git/info/exclude", &out->lines);
    if (out->is_in_repository)
        add_list(directory, ".gitignore", &out->lines);
    add_list(directory, ".ignore", &out->lines);
    add_list(directory, ".rgignore", &out->lines);
}

void ignore_lists_clear(struct ignore_lists *lists)
{
    buffer_clear(&lists->lines);
}

bool ignore_lists_match(const struct ignore_lists *lists, const char *path)
{
    enum git_ignored verdict = GIT_NOT_LISTED;
    for (; lists != NULL && verdict == GIT_NOT_LISTED; lists = lists->above)
        if (lists->lines.len > 0)
            verdict = git_ignore_match(lists->lines.data, path + lists->directory_len + 1, true);
    return verdict == GIT_IGNORED;
}
