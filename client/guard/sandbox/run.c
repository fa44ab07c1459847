/* Running a command, or a shell line, in the token's sandbox. */
#include "guard/anchor.h"
#include "guard/sandbox/environment.h"
#include "guard/sandbox/supervise.h"
#include "guard/shell/line.h"
#include "state/scratch.h"

#include <fcntl.h>
#include <sys/wait.h>

#define SHELL "/bin/bash"

enum {
    SIGNALLED = 128
};

static void launch_clear(struct launch *launch)
{
    view_clear(&launch->view);
    egress_clear(&launch->egress);
    environment_free(launch->environment);
}

static remit_status take_stdio(struct launch *launch, const int *given, remit_error *err)
{
    for (int i = 0; i <= STDERR_FILENO; i++) {
        int fd = given != NULL ? given[i] : i;
        struct stat info;
        launch->stdio[i] = fd >= 0 && fstat(fd, &info) == 0 ? fd : -1;
        if (launch->stdio[i] >= 0 && S_ISDIR(info.st_mode))
            return FAIL_INPUT(
                err, "descriptor %d is a directory, which would lead out of the sandbox", i);
    }
    return REMIT_OK;
}

static remit_status begin(struct launch *launch, const remit_token *token,
                          const remit_run_options *options, remit_error *err)
{
    static const remit_run_options defaults = {0};
    launch->view.token = launch->egress.token = token;
    launch->view.options = options != NULL ? options : &defaults;
    if ((launch->view.options->flags & ~(unsigned)REMIT_RUN_STAND_IN) != 0)
        return FAIL_INPUT(err, "the options hold a flag that this version does not know");
    return take_stdio(launch, launch->view.options->stdio, err);
}

/* A script may go by the name that it was started under, if the command cannot repoint that name.
 */
static const char *choose_path(const struct view *view, const struct place *program, int fd)
{
    bool keeps_name = program->aliases[0] != NULL && anchor_is_script(fd);
    for (char *const *alias = program->aliases; keeps_name && *alias != NULL; alias++) {
        enum access access = view_access(view, *alias, S_IFLNK);
        keeps_name = access == ACCESS_READ;
    }
    return keeps_name ? program->aliases[0] : program->path;
}

/* Which files a command touches is not observed, so each tree that it could touch is put on record.
 */
static remit_status record_start(const struct view *view, struct deed deed, remit_error *err)
{
    const char *root = NULL;
    json_t *access = NULL;
    json_auto_t *writable = json_array();
    json_object_foreach(view->roots, root, access)
        if (json_integer_value(access) == ACCESS_WRITE)
            TRY(document_append(writable, document_safe_string(root, PATH_MAX), err));
    json_auto_t *details =
        json_pack("{s:s,s:O}", "run", json_string_value(json_object_get(deed.details, "run")),
                  "writable", writable);
    if (details == NULL)
        return FAIL_MEMORY(err);
    TRY(conclude(view->token,
                 &(struct deed){deed.action, deed.use, deed.target, deed.argv, details}, REMIT_OK,
                 err));
    json_object_foreach(view->roots, root, access) {
        const char *action = json_integer_value(access) == ACCESS_WRITE ? "write" : "read";
        TRY(conclude(view->token, &(struct deed){action, USE_RAN, root, .details = deed.details},
                     REMIT_OK, err));
    }
    return REMIT_OK;
}

static void record_end(const struct view *view, struct deed deed, const int *wait_status,
                       const remit_error *failure)
{
    remit_error error;
    if (failure == NULL)
        json_object_set_new(deed.details, "status",
                            json_integer(WIFEXITED(*wait_status)
                                             ? WEXITSTATUS(*wait_status)
                                             : SIGNALLED + WTERMSIG(*wait_status)));
    deed.action = "exit";
    deed.use = NULL;
    if (receipt_write(view->token, &deed, failure, &error) != REMIT_OK)
        run_notify(view->options, "the command's end is not on record: %s", error.message);
}

static remit_status finish(struct launch *launch, struct deed deed, const struct place *program,
                           int *wait_status, remit_error *err)
{
    SCOPED_FD checked = anchor_open(program->path);
    if (checked < 0 || fstat(checked, &launch->checked) != 0)
        return FAIL_ERRNO(err, REMIT_DENIED, "%.512s changed while it was checked", program->path);
    TRY(landlock_find_version(&launch->landlock_version, err));
    scratch_sweep(launch->view.token->verifier->home);
    TRY(view_gather(&launch->view, err));
    TRY(view_add_program(program, &launch->view, err));
    TRY(view_arrange(&launch->view, err));
    launch->program = choose_path(&launch->view, program, checked);
    TRY(egress_plan(&launch->egress, err));
    launch->egress.shows_host_etc =
        view_access(&launch->view, "/etc/ssh", S_IFDIR) != ACCESS_NONE ||
        view_access(&launch->view, "/etc", S_IFDIR) != ACCESS_NONE;
    TRY(environment_build(launch, err));

    char id[ID_SIZE];
    secret_random_id(id);
    json_auto_t *details = json_pack("{s:s}", "run", id);
    deed.details = details;
    TRY(record_start(&launch->view, deed, err));
    remit_status status = supervise(launch, wait_status, err);
    record_end(&launch->view, deed, wait_status, status == REMIT_OK ? NULL : err);
    view_report_new_guarded(&launch->view);
    return status;
}

/* What is allowed gets its receipt only once the sandbox is planned, and a dead token plans
 * nothing. */
static remit_status refuse_early(const remit_token *token, const struct deed *deed,
                                 remit_status verdict, remit_error *err)
{
    verdict = verdict == REMIT_OK ? decide_alive(token, err) : verdict;
    return verdict == REMIT_OK ? REMIT_OK : conclude(token, deed, verdict, err);
}

remit_status remit_run(const remit_token *token, const char *const argv[],
                       const remit_run_options *options, int *wait_status, remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || argv == NULL || wait_status == NULL)
        return FAIL_NULL(err);
    SCOPED(launch) launch = {.argv = argv};
    SCOPED(place) program = {0};
    TRY(begin(&launch, token, options, err));
    const struct deed deed = {"exec", USE_OPENED, .argv = argv};
    remit_status verdict = decide_exec(token, argv, &program, err);
    /* As in a shell, what is there and cannot be run is not "not found". */
    if (verdict == REMIT_NOT_FOUND && program.type != 0)
        verdict = error_recast(verdict, REMIT_DENIED, err);
    TRY(refuse_early(token, &deed, verdict, err));
    return finish(&launch, deed, &program, wait_status, err);
}

static const char *const no_words[] = {NULL};
static const struct action any_command = {
    .kind = KIND_EXEC, .is_entry = true, .name = ENTRY_ANY, .words = no_words};

/* Then any line is as good as `bash -c LINE`, which the token permits. */
static bool may_run_anything(const remit_token *token)
{
    const struct rules *rules = &token->held.claims.rules;
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope)
            if (rules->items[i].effect == EFFECT_DENY && entry->kind == KIND_EXEC)
                return false;
    return rules_permit(rules, &any_command, NULL) == REMIT_OK;
}

/*
 * A line's programs are made visible only if the grant names them. Under "*" a holder could add a
 * caveat just to have the line parsed, and so bring any program on the host into view.
 */
static program_visitor *choose_visitor(const remit_token *token)
{
    const struct rules *rules = &token->held.claims.rules;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->effect == EFFECT_ALLOW)
            return scope_allows(&rule->scope, &any_command, NULL) ? NULL : view_add_program;
    return NULL;
}

remit_status remit_run_shell(const remit_token *token, const char *line,
                             const remit_run_options *options, int *wait_status, remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || line == NULL || wait_status == NULL)
        return FAIL_NULL(err);
    /* Without --norc, bash reads ~/.bashrc when its input is a socket. */
    const char *const argv[] = {"bash", "--norc", "-c", "--", line, NULL};
    SCOPED(launch) launch = {.argv = argv};
    SCOPED(place) shell = {0};
    TRY(begin(&launch, token, options, err));
    const struct deed deed = {"shell", USE_OPENED, line};
    TRY(refuse_early(token, &deed,
                     may_run_anything(token)
                         ? REMIT_OK
                         : decide_line(token, line, choose_visitor(token), &launch.view, err),
                     err));
    TRY(error_recast(place_find_program(SHELL, &shell, err), REMIT_SETUP, err));
    TRY_AT(decide_not_hidden(token, &shell, err), err, "the shell is hidden");
    return finish(&launch, deed, &shell, wait_status, err);
}
