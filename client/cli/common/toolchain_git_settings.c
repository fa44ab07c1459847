/* --toolchain git: the files that git's settings name. */
#include "cli/common/toolchain_git.h"

#include "base/tree.h"
#include "cli/common/output.h"
#include "git/condition.h"
#include "git/keys.h"
#include "git/read.h"
#include "scope/guarded.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <stdio.h>

/* What becomes of the paths that a settings file names. A nested file is no better than its own. */
enum trust {
    TRUST_GRANTS,
    TRUST_WARNS,
    TRUST_IGNORES /* its condition cannot hold in the granted trees */
};

struct settings_search {
    const struct toolchain_output *to;
    struct git_settings_reader reader;
    json_t *trust;     /* by settings file */
    bool is_including; /* the next file is an include */
    enum trust next;   /* for that file */
};

/* A work tree that this token only reads may have been writable under the one before it. */
static bool may_be_planted(const struct toolchain_output *to, const char *path)
{
    struct git_repository repository;
    SCOPE_FOREACH(entry, to->allow)
        if (kind_is_path(entry->kind) && path_is_within(path, entry->name) &&
            (entry->kind == KIND_WRITE || (!toolchain_git_holds_home(entry->name) &&
                                           git_repository_at(entry->name, &repository))))
            return true;
    return false;
}

static bool has_planted_link(const struct toolchain_output *to, const struct resolved_path *path)
{
    for (char *const *alias = path->aliases; *alias != NULL; alias++)
        if (may_be_planted(to, *alias))
            return true;
    return false;
}

static remit_status note_secret(const struct git_setting *setting, void *context, remit_error *err)
{
    (void)err;
    *(bool *)context |= git_key_may_be_secret(setting);
    return REMIT_OK;
}

/* What does not parse may be any file at all. */
static bool may_hold_secret(const char *path)
{
    bool found = false;
    SCOPED(buffer) text = {0};
    return git_file_read(path, GIT_CONFIG_SIZE_MAX, &text, NULL) != REMIT_OK ||
           git_config_parse(buffer_span(&text), note_secret, &found, NULL) != REMIT_OK || found;
}

/* Grants reading `path`, or says why not. */
static remit_status add_named(const struct toolchain_output *to, const char *path, enum trust trust,
                              bool is_include)
{
    SCOPED(resolved_path) named = {0};
    if (trust == TRUST_IGNORES || path_resolve(path, 0, &named, NULL) != REMIT_OK ||
        (named.type != S_IFREG && named.type != S_IFDIR) ||
        toolchain_git_has(to, KIND_READ, named.path) || path_is_within(named.path, "/usr"))
        return REMIT_OK;
    const char *reason = NULL;
    if (trust == TRUST_WARNS || has_planted_link(to, &named))
        reason = "a task could have written what names it";
    else if (guarded_path_match(named.path, false).found || toolchain_git_holds_home(named.path) ||
             (is_include && may_hold_secret(named.path)))
        reason = "it may hold a credential";
    if (reason == NULL)
        return toolchain_add_path(to, KIND_READ, "/", path);
    output_warning("git uses %.512s, which is left out because %s; to grant it, add --read for it",
                   named.path, reason);
    return REMIT_OK;
}

/* Git passes over a hook whose link leads nowhere. */
static remit_status add_linked_hooks(const struct toolchain_output *to, const char *directory,
                                     enum trust trust)
{
    char real[PATH_MAX];
    char hook[PATH_MAX];
    SCOPED(listing) hooks = {0};
    if (realpath(directory, real) == NULL || !toolchain_git_has(to, KIND_READ, real) ||
        !listing_open(&hooks, AT_FDCWD, real))
        return REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&hooks)) != NULL;)
        if (listing_type(&hooks, entry) == S_IFLNK && git_path_join(directory, entry->d_name, hook))
            TRY(add_named(to, hook, trust, false));
    return REMIT_OK;
}

/* Could a repository in the granted trees, now or later, meet the condition? */
static bool may_hold(const struct settings_search *search, const struct git_setting *include)
{
    const char *pattern =
        include->subsection == NULL ? NULL : git_condition_pattern(include->subsection);
    SCOPED(buffer) glob = {0};
    SCOPED(resolved_path) fixed = {0};
    if (pattern == NULL || !git_condition_glob(&search->reader, pattern, include->file, &glob))
        return true;
    buffer_truncate(&glob, git_glob_fixed_length(buffer_text(&glob)));
    if (glob.len == 0 || path_resolve(glob.data, 0, &fixed, NULL) != REMIT_OK)
        return true;
    const bool ignores_case = string_starts(include->subsection, "gitdir/i:");
    SCOPE_FOREACH(entry, search->to->allow) {
        const size_t len = strnlen(entry->name, strlen(fixed.path));
        if (kind_is_path(entry->kind) &&
            (path_is_within(entry->name, fixed.path) || path_is_within(fixed.path, entry->name) ||
             (ignores_case && strncasecmp(entry->name, fixed.path, len) == 0)))
            return true;
    }
    return false;
}

static enum trust top_trust(const struct settings_search *search)
{
    return search->reader.repository == NULL ? TRUST_GRANTS : TRUST_WARNS;
}

static remit_status visit_file(const char *path, void *context, remit_error *err)
{
    struct settings_search *search = context;
    enum trust trust = search->is_including ? search->next : top_trust(search);
    if (search->is_including || trust == TRUST_GRANTS)
        TRY(add_named(search->to, path, trust, search->is_including));
    search->is_including = false;
    SCOPED(resolved_path) file = {0};
    if (path_resolve(path, 0, &file, NULL) != REMIT_OK ||
        !(toolchain_git_has(search->to, KIND_READ, file.path) || path_is_within(file.path, "/usr")))
        trust = TRUST_IGNORES;
    else if (trust == TRUST_GRANTS &&
             (may_be_planted(search->to, file.path) || has_planted_link(search->to, &file)))
        trust = TRUST_WARNS;
    return json_object_set_new_nocheck(search->trust, path, json_integer(trust)) == 0
               ? REMIT_OK
               : FAIL_MEMORY(err);
}

static remit_status visit_setting(const struct git_setting *setting, void *context,
                                  remit_error *err)
{
    (void)err;
    struct settings_search *search = context;
    const struct git_repository *repository = search->reader.repository;
    enum trust trust = top_trust(search);
    if (setting->file != NULL)
        trust = (enum trust)json_integer_value(json_object_get(search->trust, setting->file));
    if (git_key_is_include(setting)) {
        search->is_including = true;
        search->next = may_hold(search, setting) ? trust : TRUST_IGNORES;
    }
    SCOPED(buffer) path = {0};
    if (!git_key_names_input(setting) || setting->value == NULL || setting->value[0] == '\0' ||
        git_settings_path(&search->reader, setting->value,
                          repository == NULL ? NULL : repository->work_tree, &path,
                          NULL) != REMIT_OK)
        return REMIT_OK;
    TRY(add_named(search->to, path.data, trust, false));
    if (string_equal(setting->name, "templatedir"))
        buffer_add_string(&path, "/hooks");
    return add_linked_hooks(search->to, buffer_text(&path), trust);
}

/* The user's and the system's settings, or else only those of `repository`. */
static remit_status add_settings(const struct toolchain_output *to,
                                 const struct git_repository *repository)
{
    SCOPED(buffer) home = {0};
    buffer_printf(&home, "HOME=%s", home_setting("HOME") == NULL ? "" : home_setting("HOME"));
    char *const alone[] = {"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=", home.data, NULL};
    json_auto_t *trust = json_object();
    struct settings_search search = {
        to,
        {repository, repository == NULL ? NULL : alone, true, visit_file, visit_setting, &search},
        trust};
    remit_error problem;
    const remit_status status = git_settings_read(&search.reader, &problem);
    if (status == REMIT_NO_MEMORY)
        return FAIL_MEMORY(to->err);
    if (status != REMIT_OK)
        output_warning("what git's settings name may be left out: %s", problem.message);
    return REMIT_OK;
}

remit_status toolchain_git_review(const struct toolchain_output *to,
                                  const struct git_repository *repository)
{
    char hooks[PATH_MAX];
    if (git_path_join(repository->common_directory, "hooks", hooks)) {
        TRY(add_named(to, hooks, TRUST_WARNS, false));
        TRY(add_linked_hooks(to, hooks, TRUST_WARNS));
    }
    return add_settings(to, repository);
}

static remit_status add_variable(const struct toolchain_output *to, const char *name)
{
    return getenv(name) == NULL ? REMIT_OK : toolchain_add_text(to, KIND_ENV, name);
}

/* Git fails unless it gets all of these or none. */
static remit_status add_setting_variables(const struct toolchain_output *to)
{
    bool has_secret = false;
    const struct git_settings_reader reader = {.visit = note_secret, .context = &has_secret};
    if (home_setting("GIT_CONFIG_COUNT") == NULL)
        return REMIT_OK;
    if (git_settings_read_variables(&reader, NULL) != REMIT_OK || has_secret) {
        output_warning("GIT_CONFIG_COUNT and its variables are left out, because they may hold a "
                       "credential; to pass them, add --env for each");
        return REMIT_OK;
    }
    for (long i = strtol(home_setting("GIT_CONFIG_COUNT"), NULL, 10); i-- > 0;) {
        char name[sizeof "GIT_CONFIG_VALUE_-9223372036854775807"];
        (void)snprintf(name, sizeof name, "GIT_CONFIG_KEY_%ld", i);
        TRY(add_variable(to, name));
        (void)snprintf(name, sizeof name, "GIT_CONFIG_VALUE_%ld", i);
        TRY(add_variable(to, name));
    }
    return add_variable(to, "GIT_CONFIG_COUNT");
}

remit_status toolchain_git_add_user(const struct toolchain_output *to)
{
    static const char *const variables[] = {"GIT_AUTHOR_NAME",
                                            "GIT_AUTHOR_EMAIL",
                                            "GIT_AUTHOR_DATE",
                                            "GIT_COMMITTER_NAME",
                                            "GIT_COMMITTER_EMAIL",
                                            "GIT_COMMITTER_DATE",
                                            "EMAIL",
                                            "GIT_CONFIG_GLOBAL",
                                            "GIT_CONFIG_SYSTEM",
                                            "GIT_CONFIG_NOSYSTEM",
                                            "GIT_ATTR_NOSYSTEM",
                                            "GIT_TEMPLATE_DIR",
                                            "GIT_DEFAULT_HASH",
                                            "GIT_EDITOR",
                                            "GIT_SEQUENCE_EDITOR",
                                            "GIT_MERGE_AUTOEDIT",
                                            "GIT_PAGER",
                                            "GIT_TERMINAL_PROMPT",
                                            "GIT_CEILING_DIRECTORIES"};
    static const char *const lists[] = {"ignore", "attributes"};
    TRY(add_settings(to, NULL));
    for (size_t i = 0; i < COUNT(lists); i++) {
        SCOPED(buffer) path = {0};
        if (git_settings_xdg_path(&(struct git_settings_reader){0}, lists[i], &path))
            TRY(add_named(to, buffer_text(&path), TRUST_GRANTS, false));
    }
    if (home_setting("GIT_TEMPLATE_DIR") != NULL)
        TRY(add_named(to, home_setting("GIT_TEMPLATE_DIR"), TRUST_GRANTS, false));
    for (size_t i = 0; i < COUNT(variables); i++)
        TRY(add_variable(to, variables[i]));
    return add_setting_variables(to);
}
