/* The files in a git directory that git runs or obeys. See gitrepository-layout(5). */
#include "verify/runs_later_parts.h"

#include "git/read.h"
#include "scope/path.h"

const char *const git_hook_names[] = {"applypatch-msg",
                                      "pre-applypatch",
                                      "post-applypatch",
                                      "pre-commit",
                                      "pre-merge-commit",
                                      "prepare-commit-msg",
                                      "commit-msg",
                                      "post-commit",
                                      "pre-rebase",
                                      "post-checkout",
                                      "post-merge",
                                      "pre-push",
                                      "pre-receive",
                                      "update",
                                      "proc-receive",
                                      "post-receive",
                                      "post-update",
                                      "reference-transaction",
                                      "push-to-checkout",
                                      "pre-auto-gc",
                                      "post-rewrite",
                                      "sendemail-validate",
                                      "fsmonitor-watchman",
                                      "p4-changelist",
                                      "p4-prepare-changelist",
                                      "p4-post-changelist",
                                      "p4-pre-submit",
                                      "post-index-change",
                                      NULL};

static const struct {
    const char *path;
    enum role_type type;
    bool counts_if_expected;
} files[] = {
    {"hooks", ROLE_HOOK, true},
    {"config", ROLE_CONFIG, true},
    {"config.worktree", ROLE_CONFIG, true},
    {"commondir", ROLE_COMMONDIR, true},
    {"gitdir", ROLE_GITDIR},
    {"objects/info/alternates", ROLE_ALTERNATES},
    {"remotes", ROLE_REMOTE},
    {"branches", ROLE_REMOTE},
    {"rebase-merge/git-rebase-todo", ROLE_TODO},
    {"rebase-merge/strategy", ROLE_STRATEGY},
    {"rebase-merge/strategy_opts", ROLE_STRATEGY_OPTIONS},
    {"rebase-apply/strategy", ROLE_STRATEGY},
    {"rebase-apply/strategy_opts", ROLE_STRATEGY_OPTIONS},
    {"rebase-apply/apply-opt", ROLE_APPLY_OPTIONS},
    {"sequencer/todo", ROLE_TODO},
    {"sequencer/opts", ROLE_SEQUENCER_OPTIONS},
};

/* Git writes files here and at the top, and follows a link wherever it leads. */
static const char *const written_directories[] = {
    "info",     "logs",     "modules",   "objects",   "rebase-apply", "rebase-merge",        "refs",
    "reftable", "rr-cache", "sequencer", "worktrees", "lost-found",   "NOTES_MERGE_WORKTREE"};

const char *role_describe(enum role_type type)
{
    switch (type) {
    case ROLE_WAY_TO_SETTINGS:
        return "a link there would let any file stand for an editor's or a harness's settings";
    case ROLE_SETTINGS:
        return "an editor or a harness would run what it says";
    case ROLE_WAY_TO_GIT:
        return "git would follow a link there, to a file that it runs, obeys or overwrites";
    case ROLE_INCLUDE:
    case ROLE_CONFIG:
        return "git takes its settings from it";
    case ROLE_GIT_FILE:
    case ROLE_COMMONDIR:
    case ROLE_GITDIR:
    case ROLE_ALTERNATES:
        return "it sends git to another directory";
    case ROLE_REMOTE:
        return "git would take it for a remote";
    case ROLE_SAMPLE:
    case ROLE_HOOK:
        return "git would run it as a hook, or a hook might";
    case ROLE_PROGRAM:
        return "git's settings name it, so git would run it";
    case ROLE_REPOSITORY:
        return "it decides whether git takes its directory for a repository, and obeys what is "
               "there";
    default:
        return "git would obey it when a rebase or a cherry-pick continues";
    }
}

bool git_name_is_hook(const char *name)
{
    return string_among(name, git_hook_names);
}

bool git_name_is_marker(const char *name)
{
    return string_among(
        name, (const char *const[]){"HEAD", "objects", "refs", "commondir", "worktrees", NULL});
}

/* One name that is taken to be present or absent, whatever the directory holds. */
struct assumption {
    const char *name;
    bool is_present;
};

static bool holds(const char *directory, const char *name, struct assumption assumed)
{
    char path[PATH_MAX];
    struct stat info;
    if (assumed.name != NULL && string_equal(name, assumed.name))
        return assumed.is_present;
    return git_path_join(directory, name, path) && lstat(path, &info) == 0;
}

/* The directory that linked work trees have in common needs no HEAD. */
static bool is_complete_with(const char *directory, struct assumption assumed)
{
    const bool has_head = holds(directory, "HEAD", assumed);
    if (has_head && holds(directory, "commondir", assumed))
        return true;
    return (has_head || holds(directory, "worktrees", assumed)) &&
           holds(directory, "objects", assumed) && holds(directory, "refs", assumed);
}

bool git_directory_is_complete(const char *directory)
{
    return is_complete_with(directory, (struct assumption){0});
}

static bool depends_on(const char *directory, const char *name, bool is_present)
{
    return git_name_is_marker(name) && !string_equal(path_base(directory), ".git") &&
           holds(directory, name, (struct assumption){0}) == is_present &&
           is_complete_with(directory, (struct assumption){name, true}) &&
           !is_complete_with(directory, (struct assumption){name, false});
}

bool git_directory_lacks_only(const char *directory, const char *name)
{
    return depends_on(directory, name, false);
}

bool git_directory_needs(const char *path)
{
    char directory[PATH_MAX];
    const char *name = path_base(path);
    if (!git_name_is_marker(name) || name - path < 2)
        return false;
    memcpy(directory, path, (size_t)(name - path));
    directory[name - path - 1] = '\0';
    return depends_on(directory, name, true);
}

static bool holds_what_git_obeys(const char *directory, struct assumption added)
{
    for (size_t i = 0; i < COUNT(files); i++)
        if (holds(directory, files[i].path, added))
            return true;
    return holds(directory, "modules", added) || holds(directory, "worktrees", added);
}

/* A tool may create the missing parents too, so each name counts. */
void role_find_unjudged(const char *path, struct role *out)
{
    *out = (struct role){.tail = SIZE_MAX};
    char directory[PATH_MAX];
    for (struct span rest = span_of(path), name; path_next(&rest, &name);) {
        const size_t len = (size_t)(name.data - path);
        memcpy(directory, path, len + name.len);
        directory[len - 1] = directory[len + name.len] = '\0';
        if (len > 1 && git_directory_lacks_only(directory, directory + len) &&
            holds_what_git_obeys(directory, (struct assumption){directory + len, true}))
            *out = (struct role){ROLE_REPOSITORY, path_depth(rest.data), len - 1};
    }
}

static bool starts_with_names(const char *path, const char *names)
{
    return path[0] == names[0] && path_is_within(path, names);
}

static bool is_written_by_git(const char *below)
{
    for (size_t i = 0; i < COUNT(written_directories); i++)
        if (starts_with_names(below, written_directories[i]))
            return true;
    return strchr(below, '/') == NULL;
}

struct role git_role_inside(const char *below, mode_t type, bool is_expected)
{
    for (size_t i = 0; i < COUNT(files); i++) {
        if (!starts_with_names(below, files[i].path) ||
            (is_expected && !files[i].counts_if_expected))
            continue;
        struct role role = {files[i].type, path_depth(below + strlen(files[i].path))};
        /* A submodule may be named "config". */
        if (is_expected && role.type != ROLE_HOOK && (role.tail > 0 || type == S_IFDIR))
            break;
        if (role.type == ROLE_HOOK && role.tail == 1 && type == S_IFREG &&
            string_ends(below, ".sample"))
            role.type = ROLE_SAMPLE;
        return role;
    }
    const bool is_followed = type == S_IFLNK && is_written_by_git(below);
    return (struct role){is_followed ? ROLE_WAY_TO_GIT : ROLE_NONE, SIZE_MAX};
}
