#include "git/repository.h"

#include "base/text.h"
#include "git/config.h"
#include "git/read.h"
#include "scope/path.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
    HEAD_READ_SIZE = 255, /* as much as git looks at */
    SHA1_SIZE = 20,
    SHA256_SIZE = 32,
    OBJECT_NAME_MIN = 2 * SHA1_SIZE,
    POINTER_SIZE_MAX = 1024 * 1024
};

bool git_pointer_follow(const char *directory, const char *name, const char *prefix,
                        char out[PATH_MAX])
{
    char path[PATH_MAX];
    SCOPED(buffer) text = {0};
    if (!git_path_join(directory, name, path) ||
        git_file_read(path, POINTER_SIZE_MAX, &text, NULL) != REMIT_OK)
        return false;
    while (text.len > 0 && (text.data[text.len - 1] == '\n' || text.data[text.len - 1] == '\r'))
        buffer_truncate(&text, text.len - 1);
    return text.len > strlen(prefix) && string_starts(text.data, prefix) &&
           git_path_join(directory, text.data + strlen(prefix), path) &&
           realpath(path, out) != NULL;
}

static bool has_valid_head(const char *directory)
{
    char path[PATH_MAX];
    char text[HEAD_READ_SIZE + 1] = "";
    struct stat info;
    if (!git_path_join(directory, "HEAD", path) || lstat(path, &info) != 0)
        return false;
    if (S_ISLNK(info.st_mode))
        return readlink(path, text, HEAD_READ_SIZE) > 0 && string_starts(text, "refs/");
    SCOPED_FD fd = git_file_open(path);
    if (fd < 0)
        return S_ISREG(info.st_mode);
    if (read(fd, text, HEAD_READ_SIZE) < 0)
        return true;
    if (!string_starts(text, "ref:"))
        return strspn(text, TEXT_HEX "ABCDEF") >= OBJECT_NAME_MIN;
    const char *target = text + strlen("ref:");
    return string_starts(target + strspn(target, " \t\r\n"), "refs/");
}

static bool has_entry(const char *directory, const char *name)
{
    char path[PATH_MAX];
    struct stat info;
    return git_path_join(directory, name, path) && lstat(path, &info) == 0;
}

static bool has_store(const char *directory)
{
    return has_entry(directory, "objects") && has_entry(directory, "refs");
}

bool git_is_git_directory(const char *directory)
{
    char common[PATH_MAX];
    if (!has_valid_head(directory))
        return false;
    if (!has_entry(directory, "commondir"))
        return has_store(directory);
    return !git_pointer_follow(directory, "commondir", "", common) || has_store(common);
}

/* What git takes from the repository's own file, before it follows any include. */
struct layout {
    bool has_version;
    bool has_worktree_config;
    bool is_bare;
    bool uses_sha256;
    char work_tree[PATH_MAX];
};

static remit_status note_layout(const struct git_setting *setting, void *context, remit_error *err)
{
    (void)err;
    struct layout *layout = context;
    if (git_setting_is(setting, "core", "repositoryformatversion"))
        layout->has_version = true;
    else if (git_setting_is(setting, "extensions", "worktreeconfig"))
        layout->has_worktree_config = git_value_is_true(setting->value);
    else if (git_setting_is(setting, "extensions", "objectformat"))
        layout->uses_sha256 = setting->value != NULL && string_equal(setting->value, "sha256");
    else if (git_setting_is(setting, "core", "bare"))
        layout->is_bare = git_value_is_true(setting->value);
    else if (git_setting_is(setting, "core", "worktree") && setting->value != NULL)
        (void)snprintf(layout->work_tree, sizeof(layout->work_tree), "%s", setting->value);
    return REMIT_OK;
}

static bool read_layout(const char *directory, const char *name, struct layout *layout)
{
    char path[PATH_MAX];
    SCOPED(buffer) text = {0};
    return git_path_join(directory, name, path) &&
           git_file_read(path, GIT_CONFIG_SIZE_MAX, &text, NULL) == REMIT_OK &&
           git_config_parse(buffer_span(&text), note_layout, layout, NULL) == REMIT_OK;
}

/* Settings that cannot be read change nothing here. git_settings_read reports them. */
static void apply_layout(struct git_repository *repository)
{
    const char *own = repository->git_directory;
    struct layout layout = {0};
    if (!read_layout(repository->common_directory, "config", &layout) || !layout.has_version)
        return;
    repository->has_worktree_config = layout.has_worktree_config;
    repository->object_name_size = layout.uses_sha256 ? SHA256_SIZE : SHA1_SIZE;
    if (layout.has_worktree_config ? !read_layout(own, "config.worktree", &layout)
                                   : has_entry(own, "commondir"))
        return;
    char path[PATH_MAX];
    if (layout.is_bare ||
        (layout.work_tree[0] != '\0' && (!git_path_join(own, layout.work_tree, path) ||
                                         realpath(path, repository->work_tree) == NULL)))
        repository->work_tree[0] = '\0';
}

static bool describe(const char *git_directory, const char *work_tree, struct git_repository *out)
{
    if (!git_is_git_directory(git_directory) || realpath(git_directory, out->git_directory) == NULL)
        return false;
    if (!git_pointer_follow(out->git_directory, "commondir", "", out->common_directory))
        memcpy(out->common_directory, out->git_directory, PATH_MAX);
    out->has_worktree_config = false;
    out->object_name_size = SHA1_SIZE;
    out->work_tree[0] = '\0';
    if (work_tree != NULL && realpath(work_tree, out->work_tree) == NULL)
        return false;
    apply_layout(out);
    return true;
}

enum search {
    SEARCH_FOUND,
    SEARCH_GOES_ON,
    SEARCH_STOPS /* git gives up at a .git file that leads nowhere */
};

static enum search look_in(const char *directory, struct git_repository *out)
{
    char path[PATH_MAX];
    struct stat info;
    if (git_path_join(directory, ".git", path) && stat(path, &info) == 0) {
        bool is_file = S_ISREG(info.st_mode);
        if ((!is_file || git_pointer_follow(directory, ".git", "gitdir: ", path)) &&
            describe(path, directory, out))
            return SEARCH_FOUND;
        if (is_file)
            return SEARCH_STOPS;
    }
    return describe(directory, NULL, out) ? SEARCH_FOUND : SEARCH_GOES_ON;
}

bool git_repository_at(const char *directory, struct git_repository *out)
{
    return look_in(directory, out) == SEARCH_FOUND;
}

bool git_repository_find(const char *directory, struct git_repository *out)
{
    char path[PATH_MAX];
    if (realpath(directory, path) == NULL)
        return false;
    for (;;) {
        enum search result = look_in(path, out);
        if (result != SEARCH_GOES_ON || string_equal(path, "/"))
            return result == SEARCH_FOUND;
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
    }
}

bool git_repository_owns(const struct git_repository *repository, const char *directory)
{
    const char *own = repository->git_directory;
    const char *common = repository->common_directory;
    char entry[PATH_MAX];
    char back[PATH_MAX];
    if (!string_equal(repository->work_tree, directory) || !git_path_join(directory, ".git", entry))
        return false;
    if (string_equal(own, common)) {
        /* A submodule points back with core.worktree. */
        struct git_repository alone;
        return string_equal(own, entry) ||
               (describe(own, NULL, &alone) && string_equal(alone.work_tree, directory));
    }
    return !path_is_within(own, directory) && path_is_within(own, common) &&
           path_depth(own) == path_depth(common) + 2 &&
           string_starts(own + strlen(common), "/worktrees/") &&
           git_pointer_follow(own, "gitdir", "", back) && string_equal(back, entry);
}
