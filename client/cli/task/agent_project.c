#include "cli/task/agent_project.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"
#include "cli/common/output.h"
#include "git/read.h"
#include "git/repository.h"
#include "sandbox/undo/history.h"
#include "scope/path.h"
#include "scope/scope.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <pwd.h>

/* What a directory was when an agent could first write it. Each file holds its path. */
#define WAS_REPOSITORY "repository"
#define WAS_PLAIN "directory"
#define SAVED "saved.json"

static remit_status add_port(struct ports *ports, int64_t number, remit_error *err)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->numbers[i] == number)
            return REMIT_OK;
    if (number < 1 || number > UINT16_MAX)
        return FAIL_INPUT(err, "expected a port, from 1 to %d", UINT16_MAX);
    if (ports->count == PORTS_MAX)
        return FAIL_INPUT(err, "at most %d ports can be published", PORTS_MAX);
    ports->numbers[ports->count++] = (uint16_t)number;
    return REMIT_OK;
}

remit_status ports_read(const struct options *options, struct ports *ports, remit_error *err)
{
    for (size_t i = 0; i < options->given_count; i++) {
        const struct given_flag *given = &options->given[i];
        int64_t number = 0;
        if (!string_equal(given->flag->name, "publish"))
            continue;
        if (!text_to_number(span_of(given->value), UINT16_MAX, &number))
            number = 0;
        TRY_AT(add_port(ports, number, err), err, "--publish %.100s", given->value);
    }
    return REMIT_OK;
}

remit_status project_locate(const char *home, const char *project, struct buffer *out,
                            remit_error *err)
{
    char hash[HASH_HEX_SIZE];
    hash_hex(span_of(project), hash);
    buffer_printf(out, "%s/" HOME_PROJECTS "-%u/%.32s", home, geteuid(), hash);
    return buffer_check(out, err);
}

static remit_status locate_file(const char *home, const char *project, const char *name,
                                struct buffer *out, remit_error *err)
{
    TRY(project_locate(home, project, out, err));
    buffer_printf(out, "/%s", name);
    return buffer_check(out, err);
}

static bool has_mark(const char *home, const char *directory, const char *mark)
{
    SCOPED(buffer) path = {0};
    return locate_file(home, directory, mark, &path, NULL) == REMIT_OK &&
           !file_is_absent(path.data);
}

static bool is_marked(const char *home, const char *directory)
{
    return has_mark(home, directory, WAS_REPOSITORY) || has_mark(home, directory, WAS_PLAIN);
}

static remit_status mark_once(const char *home, const char *directory, const char *mark,
                              remit_error *err)
{
    SCOPED(buffer) path = {0};
    if (is_marked(home, directory))
        return REMIT_OK;
    TRY(project_locate(home, directory, &path, err));
    TRY(file_make_directories(path.data, err));
    return home_save_line(path.data, mark, directory, err);
}

/* False at the root. */
static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash == NULL || path[1] == '\0')
        return false;
    slash[slash == path] = '\0';
    return true;
}

static bool has_git_entry(const char *directory, struct stat *info)
{
    char path[PATH_MAX];
    return git_path_join(directory, ".git", path) && lstat(path, info) == 0;
}

static bool holds_home(const char *directory)
{
    const struct passwd *user = getpwuid(geteuid());
    const char *const homes[] = {"/", home_setting("HOME"), user != NULL ? user->pw_dir : NULL};
    char real[PATH_MAX];
    for (size_t i = 0; i < COUNT(homes); i++)
        if (homes[i] != NULL && realpath(homes[i], real) != NULL && path_is_within(real, directory))
            return true;
    return false;
}

/* In a repository, a planted one only narrows the project. In any other directory it would widen.
 */
static bool may_be_planted(const char *home, const char *top, const struct stat *entry,
                           const char *start)
{
    char path[PATH_MAX];
    struct stat own;
    struct git_repository repository;
    if (!git_repository_at(top, &repository) || stat(start, &own) != 0 ||
        (entry->st_uid != geteuid() && entry->st_uid != own.st_uid))
        return true;
    memcpy(path, top, strlen(top) + 1);
    do {
        if (has_mark(home, path, WAS_PLAIN))
            return true;
    } while (go_up(path));
    return false;
}

/* Unlike git, it stops at a .git that is spoilt, or that an agent removed. */
remit_status project_find(const char *home, struct project *out, remit_error *err)
{
    char top[PATH_MAX];
    if (realpath(".", out->directory) == NULL)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot find the working directory");
    if (!text_is_utf8(span_of(out->directory)))
        return FAIL_INPUT(err, "the working directory's path is not UTF-8 text");
    memcpy(out->path, out->directory, PATH_MAX);
    memcpy(top, out->directory, PATH_MAX);
    out->doubted[0] = '\0';
    out->holds_home = holds_home(top);
    for (; !holds_home(top); go_up(top)) {
        struct stat entry;
        if (has_mark(home, top, WAS_REPOSITORY))
            memcpy(out->path, top, PATH_MAX);
        else if (!has_git_entry(top, &entry))
            continue;
        else if (!string_equal(top, out->directory))
            memcpy(may_be_planted(home, top, &entry, out->directory) ? out->doubted : out->path,
                   top, PATH_MAX);
        break;
    }
    return REMIT_OK;
}

remit_status project_note_writable(const char *home, const json_t *allow, remit_error *err)
{
    const json_t *paths = json_object_get(allow, kind_name(KIND_WRITE));
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        struct stat info;
        if (path != NULL && (lstat(path, &info) != 0 || S_ISDIR(info.st_mode)))
            TRY(mark_once(home, path, has_git_entry(path, &info) ? WAS_REPOSITORY : WAS_PLAIN,
                          err));
    }
    return REMIT_OK;
}

void project_note_changes(const char *home, const json_t *request)
{
    SCOPED(history) history = {STORE_CLOSED};
    remit_error error;
    if (store_find(&history.store, home, document_text(request, "task"),
                   document_text(request, "user"), NULL) != REMIT_OK ||
        history_load(&history, NULL) != REMIT_OK)
        return;
    for (struct item *item = history.items; item < history.items + history.count; item++) {
        if (item->before.mode == 0 || !string_ends(item->path, "/.git"))
            continue;
        SCOPED_STRING top = strndup(item->path, strlen(item->path) - strlen("/.git"));
        if (top != NULL && mark_once(home, top, WAS_REPOSITORY, &error) != REMIT_OK)
            output_warning("%s", error.message);
    }
}

/* An alias is real up to its link, so it lies in a directory if the link does. */
bool project_has_planted_link(const char *home, const struct resolved_path *path)
{
    char directory[PATH_MAX];
    for (char *const *alias = path->aliases; *alias != NULL; alias++) {
        if (strlen(*alias) >= PATH_MAX)
            return true;
        memcpy(directory, *alias, strlen(*alias) + 1);
        while (go_up(directory) && !path_is_within(path->path, directory))
            if (is_marked(home, directory))
                return true;
    }
    return false;
}

remit_status project_read_saved(const char *home, const char *project, json_t **out,
                                struct ports *ports, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(locate_file(home, project, SAVED, &path, err));
    if (file_is_absent(path.data))
        return document_parse_object(span_of("{}"), out, err);
    TRY(document_read(path.data, out, err));
    const json_t *numbers = json_object_get(*out, "publish");
    for (size_t i = 0; i < json_array_size(numbers); i++)
        TRY_AT(add_port(ports, json_integer_value(json_array_get(numbers, i)), err), err, "%.512s",
               path.data);
    return REMIT_OK;
}

static remit_status join_entries(json_t *saved, const json_t *request, enum effect effect,
                                 remit_error *err)
{
    SCOPED(scope) scope = {0};
    const json_t *const holders[] = {saved, request};
    for (size_t i = 0; i < COUNT(holders); i++)
        if (document_field(holders[i], effect_name(effect)) != NULL)
            TRY(scope_parse(document_field(holders[i], effect_name(effect)), effect, &scope, err));
    return document_set(saved, effect_name(effect), scope_encode(&scope), err);
}

remit_status project_save(const char *home, const char *project, const json_t *request,
                          const struct ports *ports, remit_error *err)
{
    SCOPED(buffer) directory = {0};
    SCOPED_STRING text = NULL;
    json_auto_t *saved = NULL;
    struct ports all = *ports;
    TRY(project_locate(home, project, &directory, err));
    TRY(file_make_directories(directory.data, err));
    SCOPED_FD lock = open(directory.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!lock_exclusive(lock))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot lock %.512s", directory.data);
    TRY(project_read_saved(home, project, &saved, &all, err));
    TRY(join_entries(saved, request, EFFECT_ALLOW, err));
    TRY(join_entries(saved, request, EFFECT_DENY, err));
    TRY(document_set(saved, "publish", json_array(), err));
    for (size_t i = 0; i < all.count; i++)
        TRY(document_append(json_object_get(saved, "publish"), json_integer(all.numbers[i]), err));
    TRY(document_to_string(saved, &text, err));
    TRY(home_save_line(directory.data, SAVED, text, err));
    output_note("that is saved for %.512s; see remit task saved, and remit task forget", project);
    return REMIT_OK;
}

remit_status project_show_saved(const struct options *options, const char *home, remit_error *err)
{
    struct project project;
    struct ports ports = {0};
    json_auto_t *saved = NULL;
    TRY(project_find(home, &project, err));
    TRY(project_read_saved(home, project.path, &saved, &ports, err));
    TRY(document_set_text(saved, "project", project.path, err));
    if (options_has(options, "json"))
        return output_json(saved, err);
    SCOPED(table) table = {.columns = 2};
    table_add(&table, "project");
    table_add(&table, "%s", project.path);
    table_add_scope(&table, saved);
    for (size_t i = 0; i < ports.count; i++) {
        table_add(&table, "publish");
        table_add(&table, "%u", ports.numbers[i]);
    }
    return table_print(&table, err);
}

remit_status project_forget_saved(const struct options *options, const char *home, remit_error *err)
{
    struct project project;
    SCOPED(buffer) path = {0};
    TRY(project_find(home, &project, err));
    TRY(locate_file(home, project.path, SAVED, &path, err));
    if (file_is_absent(path.data))
        return FAIL(err, REMIT_NOT_FOUND, "nothing is saved for %.512s", project.path);
    if (unlink(path.data) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot remove %.512s", path.data);
    return output_field("forgotten", project.path, options_has(options, "json"), err);
}
