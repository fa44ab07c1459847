#include "sandbox/undo/ignore.h"

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "scope/path.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

/* A command can write these files, so the work for one path is bounded. */
enum {
    FILE_MAX = 64 * 1024,
    BYTES_MAX = 1024 * 1024,
    FILES_MAX = 2048,
    RULE_MAX = 256,
    STEPS_MAX = 100000
};

enum {
    IS_KNOWN = 1,
    IS_IGNORED = 2,
    IS_REPOSITORY = 4
};

static bool name_matches(struct span glob, struct span name)
{
    char glob_text[RULE_MAX + 1];
    char name_text[NAME_MAX + 1];
    if (glob.len > RULE_MAX || name.len > NAME_MAX)
        return false;
    /* Most rules fail at their first or last byte. */
    const char last = glob.data[glob.len - 1];
    if ((strchr("*?[\\", glob.data[0]) == NULL && glob.data[0] != name.data[0]) ||
        (strchr("*?]", last) == NULL && last != name.data[name.len - 1]))
        return false;
    *(char *)mempcpy(glob_text, glob.data, glob.len) = '\0';
    *(char *)mempcpy(name_text, name.data, name.len) = '\0';
    return fnmatch(glob_text, name_text, 0) == 0;
}

static bool names_match(struct span rule, struct span path, int *steps)
{
    for (struct span glob, name; --*steps > 0;) {
        if (!path_next(&rule, &glob))
            return !path_next(&path, &name);
        if (span_equal(glob, span_of("**"))) {
            if (rule.len == 0)
                return path_next(&path, &name);
            while (!names_match(rule, path, steps))
                if (!path_next(&path, &name))
                    return false;
            return true;
        }
        if (!path_next(&path, &name) || !name_matches(glob, name))
            return false;
    }
    return false;
}

/* `below` is the path from the rule's directory on, and `name` its last name. */
static bool rule_matches(struct span rule, struct span below, struct span name, bool is_directory,
                         int *steps)
{
    if (rule.len > 0 && rule.data[rule.len - 1] == '/') {
        if (!is_directory)
            return false;
        rule.len--;
    }
    if (rule.len == 0 || rule.len > RULE_MAX)
        return false;
    if (memchr(rule.data, '/', rule.len) == NULL)
        return name_matches(rule, name);
    return names_match(rule, below, steps);
}

static unsigned flags_of(const struct ignore *ignore, const struct store *store, struct span path)
{
    return hash_set_get(&ignore->directories, store_hash(store, path));
}

/* The last rule that matches decides. Rules do not reach into a repository below their own. */
static bool is_excluded(const struct ignore *ignore, size_t repository_len, struct span path,
                        bool is_directory)
{
    const char *base = (const char *)memrchr(path.data, '/', path.len) + 1;
    const struct span name = {base, path.len - (size_t)(base - path.data)};
    bool excluded = false;
    int steps = STEPS_MAX;
    for (size_t i = 0; name.len > 0 && i < ignore->file_count; i++) {
        const struct ignore_file *file = &ignore->files[i];
        struct span below = path;
        if (strlen(file->directory) < repository_len || !span_skip(&below, file->directory) ||
            !span_skip(&below, "/"))
            continue;
        for (struct span rest = buffer_span(&file->rules), rule; span_split(&rest, '\n', &rule);) {
            const bool negates = span_skip(&rule, "!");
            if (negates == excluded && rule_matches(rule, below, name, is_directory, &steps))
                excluded = !negates;
        }
    }
    return excluded && !span_equal(name, span_of(".git"));
}

static void read_rules(int directory, const char *name, struct buffer *out)
{
    SCOPED(buffer) text = {0};
    struct stat info;
    SCOPED_FD file = tree_open(directory, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (file < 0 || fstat(file, &info) != 0 || !S_ISREG(info.st_mode) ||
        file_read_fd(file, FILE_MAX, &text, NULL) != REMIT_OK)
        return;
    for (struct span rest = buffer_span(&text), line; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        line = text_trim(line);
        if (line.len > 0 && line.data[0] != '#') {
            buffer_add(out, line.data, line.len);
            buffer_add_byte(out, '\n');
        }
    }
}

/* Gives IS_REPOSITORY or 0. */
static unsigned load_directory(struct ignore *ignore, struct span path)
{
    SCOPED_STRING name = strndup(path.data, path.len);
    SCOPED(buffer) rules = {0};
    SCOPED_FD directory = name == NULL ? -1 : tree_open(AT_FDCWD, name, O_PATH | O_DIRECTORY);
    struct stat info;
    if (directory < 0)
        return 0;
    const bool is_repository = fstatat(directory, ".git", &info, AT_SYMLINK_NOFOLLOW) == 0;
    if (is_repository)
        read_rules(directory, ".git/info/exclude", &rules);
    read_rules(directory, ".gitignore", &rules);
    struct ignore_file *files = NULL;
    if (rules.len > 0 && !rules.failed && ignore->bytes + rules.len <= BYTES_MAX &&
        ignore->file_count < FILES_MAX)
        files = array_grow(ignore->files, ignore->file_count, sizeof *files);
    if (files != NULL) {
        ignore->files = files;
        ignore->bytes += rules.len;
        files[ignore->file_count++] = (struct ignore_file){name, rules};
        name = NULL;
        rules = (struct buffer){0};
    }
    return is_repository ? IS_REPOSITORY : 0;
}

bool ignore_matches(struct ignore *ignore, const struct store *store, const char *path)
{
    size_t repository_len = 0;
    bool is_ignored = false;
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        const struct span directory = {path, (size_t)(slash - path)};
        unsigned flags = flags_of(ignore, store, directory);
        if (flags == 0) {
            flags = IS_KNOWN | load_directory(ignore, directory);
            if (is_ignored || is_excluded(ignore, repository_len, directory, true))
                flags |= IS_IGNORED;
            hash_set_add(&ignore->directories, store_hash(store, directory), flags);
        }
        if ((flags & IS_REPOSITORY) != 0)
            repository_len = directory.len;
        is_ignored = (flags & (IS_IGNORED | IS_REPOSITORY)) == IS_IGNORED;
    }
    if (strstr(path, "/.git/") != NULL)
        return false;
    return is_ignored || is_excluded(ignore, repository_len, span_of(path), false);
}

void ignore_clear(struct ignore *ignore)
{
    for (size_t i = 0; i < ignore->file_count; i++) {
        free(ignore->files[i].directory);
        buffer_clear(&ignore->files[i].rules);
    }
    free(ignore->files);
    hash_set_clear(&ignore->directories);
    *ignore = (struct ignore){0};
}
