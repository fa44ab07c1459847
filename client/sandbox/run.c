/* Judging a command or a shell line, and then running it in a sandbox. */
#include "sandbox/run.h"

#include "base/file.h"
#include "sandbox/job.h"
#include "sandbox/paths.h"
#include "sandbox/state/tools.h"
#include "shell/line.h"
#include "verify/transfer.h"

#include <sys/auxv.h>

#define SHELL "/bin/bash"
#define KNOWN_FLAGS                                                                                \
    (REMIT_RUN_STAND_IN | REMIT_RUN_FIXED_VIEW | REMIT_RUN_NO_UNDO | REMIT_RUN_BLANK_ENV |         \
     REMIT_RUN_KEEP | REMIT_RUN_CONTEXT)

enum {
    STATUS_MAX = 1024 * 1024
};

/* What is known of a run once its command is judged. */
struct launch {
    const struct run *run;
    struct request_context context;
    const remit_run_options *options;
    struct audit_event event;
    struct resolved_path program;
    struct buffer line;
    const char *shell_argv[6];
    char **programs; /* as in struct sandbox_spec */
    size_t program_words;
    char directory[PATH_MAX];
    char start[PATH_MAX]; /* the real path of the options' directory */
    int signals;
    char directory_file[sizeof VIEW_FINAL_DIRECTORY + ID_SIZE];
    struct command_spec command;
};

static void launch_clear(struct launch *launch)
{
    resolved_path_clear(&launch->program);
    buffer_clear(&launch->line);
    for (size_t i = 0; i < launch->program_words; i++)
        free(launch->programs[i]);
    free((void *)launch->programs);
}

static remit_status take_stdio(int stdio[3], const int *given, remit_error *err)
{
    for (int i = 0; i <= STDERR_FILENO; i++) {
        int fd = given != NULL ? given[i] : i;
        struct stat info;
        stdio[i] = fd >= 0 && fstat(fd, &info) == 0 ? fd : -1;
        if (fd >= 0 && stdio[i] < 0 && errno != EBADF)
            return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot examine descriptor %d", i);
        if (stdio[i] >= 0 && S_ISDIR(info.st_mode))
            return FAIL_INPUT(
                err, "descriptor %d is a directory, which would lead out of the sandbox", i);
    }
    return REMIT_OK;
}

static remit_status show_program(const struct resolved_path *program, void *context,
                                 remit_error *err)
{
    struct launch *launch = context;
    char **words =
        (char **)reallocarray((void *)launch->programs, launch->program_words + 3, sizeof *words);
    if (words == NULL)
        return FAIL_MEMORY(err);
    launch->programs = words;
    words += launch->program_words;
    words[0] = words[1] = words[2] = NULL;
    launch->program_words += 2;
    TRY(string_copy(program->path, &words[0], err));
    return string_copy(program->aliases[0] != NULL ? program->aliases[0] : "", &words[1], err);
}

/*
 * A line's programs are made visible only if the grant names them. Under "*" a holder could add a
 * caveat just to have the line parsed, and so bring any program on the host into view.
 */
static program_visitor *choose_visitor(const remit_token *token)
{
    const struct rules *rules = token_rules(token);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->effect == EFFECT_ALLOW)
            return scope_allows(&rule->scope, &line_any_command, NULL) ? NULL : show_program;
    return NULL;
}

/* Under "*", showing it would let a process inside read a program that it cannot see. */
static bool may_show_program(const struct launch *launch)
{
    return (launch->run->flags & RUN_IS_INNER) == 0 || choose_visitor(launch->run->token) != NULL ||
           path_is_shared(&launch->context, launch->program.path);
}

static remit_status use_program(struct launch *launch, remit_error *err)
{
    launch->command.program = launch->program.path;
    launch->command.aliases = resolved_path_aliases(&launch->program);
    return may_show_program(launch) ? show_program(&launch->program, launch, err) : REMIT_OK;
}

/* Records a refusal. A command that may run gets its receipt from the supervisor. */
static remit_status refuse_unless_permitted(const struct launch *launch, remit_status verdict,
                                            remit_error *err)
{
    const remit_token *token = launch->run->token;
    if (verdict == REMIT_OK)
        verdict = decide_alive(token, err);
    if (verdict == REMIT_OK)
        return REMIT_OK;
    return enforce_and_record(&launch->context, &launch->event, verdict, err);
}

static remit_status decide_server(const struct request_context *context, const char *name,
                                  struct resolved_path *program, remit_error *err)
{
    TRY(program_find_for(context, name, program, err));
    TRY_AT(decide_not_hidden(context, program, err), err, "the program is hidden");
    return pin_check_file(context, program, NULL, err);
}

static remit_status judge_command(struct launch *launch, remit_error *err)
{
    const struct run *run = launch->run;
    const char *const *argv = launch->command.argv = run->argv;
    const bool is_server = run->server_paths != NULL;
    launch->event = (struct audit_event){"exec", USE_OPENED, .argv = argv, .is_part = is_server};
    if (run->shim != NULL && argv[0] != NULL && string_equal(argv[0], BROKER_OWN_NAME))
        return refuse_unless_permitted(
            launch, decide_builtin(&launch->context, argv, false, false, err), err);
    if (run->shim != NULL && argv[0] != NULL && token_names_registered_tool(run->token, argv[0]))
        return refuse_unless_permitted(launch, decide_registered(&launch->context, argv, err), err);

    remit_status verdict = REMIT_OK;
    if (is_server)
        verdict = decide_server(&launch->context, argv[0], &launch->program, err);
    else
        verdict = decide_exec(&launch->context, argv, &launch->program, err);
    /* As in a shell, what is there and cannot be run is not "not found". */
    if (verdict == REMIT_NOT_FOUND && launch->program.type != 0)
        verdict = error_recast(verdict, REMIT_DENIED, err);
    TRY(refuse_unless_permitted(launch, verdict, err));
    return use_program(launch, err);
}

static remit_status judge_line(struct launch *launch, remit_error *err)
{
    const struct run *run = launch->run;
    const remit_token *token = run->token;
    launch->event = (struct audit_event){"shell", USE_OPENED, run->line};
    const remit_status verdict =
        decide_confined_line(&launch->context, run->line, choose_visitor(token), launch, err);
    TRY(refuse_unless_permitted(launch, verdict, err));
    TRY(error_recast(program_find(SHELL, &launch->program, err), REMIT_SETUP, err));
    TRY_AT(decide_not_hidden(&launch->context, &launch->program, err), err, "the shell is hidden");

    if (run->final_directory != NULL) {
        secret_random_id(stpcpy(launch->directory_file, VIEW_FINAL_DIRECTORY));
        launch->command.directory_file = launch->directory_file;
        buffer_printf(&launch->line, "trap '{ builtin pwd -P >|%s; } 2>&-' EXIT; ",
                      launch->directory_file);
    }
    buffer_add_string(&launch->line, run->line);
    TRY(buffer_check(&launch->line, err));
    /* Without --norc, bash reads ~/.bashrc when its input is a socket. */
    const char *const argv[] = {"bash", "--norc", "-c", "--", buffer_text(&launch->line), NULL};
    memcpy((void *)launch->shell_argv, (const void *)argv, sizeof argv);
    launch->command.argv = launch->shell_argv;
    launch->command.line = run->line;
    return use_program(launch, err);
}

static const char *find_terminal(const int stdio[3], char path[PATH_MAX])
{
    for (size_t i = 0; i <= STDERR_FILENO; i++)
        if (ttyname_r(stdio[i], path, PATH_MAX) == 0)
            return path;
    return NULL;
}

/* A pipe, or a name such as /dev/stdin, would lead elsewhere in the supervisor. */
static const char *find_followed(const struct run *run, struct resolved_path *file)
{
    if (run->follows == NULL || path_resolve(run->follows, 0, file, NULL) != REMIT_OK ||
        file->type != S_IFREG || file->is_per_process)
        return NULL;
    return file->aliases[0] != NULL ? file->aliases[0] : file->path;
}

static remit_status create_sandbox(const struct launch *launch, bool shares_terminal,
                                   struct supervisor *supervisor, remit_error *err)
{
    const struct run *run = launch->run;
    char terminal[PATH_MAX];
    SCOPED(resolved_path) followed = {0};
    SCOPED(buffer) token = {0};
    token_export(run->token, &token);
    TRY(buffer_check(&token, err));
    const struct sandbox_spec spec = {
        .token = buffer_span(&token),
        /* A set-id process takes no settings from its environment. */
        .settings = getauxval(AT_SECURE) == 0 ? (const char *const *)environ : NULL,
        .directory = launch->directory,
        .terminal = find_terminal(launch->command.stdio, terminal),
        .programs = (const char *const *)launch->programs,
        .words = launch->command.argv,
        .server_paths = run->server_paths,
        .shim = run->shim,
        .token_text = run->token_text,
        .flags = launch->options->flags | run->flags,
        .shares_terminal = shares_terminal,
        .follows = find_followed(run, &followed),
        .home_directory = run->home_directory,
        .variables = run->variables,
        .ports = ports_span(run->ports)};
    const remit_status status =
        launch->command.is_kept ? supervisor_join_sandbox(supervisor, run->token, &spec, true, err)
                                : supervisor_create_sandbox(supervisor, &spec, err);
    if (status == REMIT_DENIED || status == REMIT_EXPIRED)
        return refuse_unless_permitted(launch, status, err);
    return status;
}

/* umask(2) cannot be asked without changing it, for every thread. */
static mode_t read_umask(void)
{
    SCOPED(buffer) status = {0};
    const char *field = file_read("/proc/self/status", STATUS_MAX, &status, NULL) == REMIT_OK
                            ? strstr(buffer_text(&status), "\nUmask:")
                            : NULL;
    return field != NULL ? (mode_t)strtoul(field + strlen("\nUmask:"), NULL, 8) : S_IRWXG | S_IRWXO;
}

static remit_status run_kept(struct launch *launch, struct job *job, struct supervisor *supervisor,
                             struct streams *streams, int *wait_status, remit_error *err)
{
    launch->command.umask = read_umask();
    TRY(streams_prepare(streams, supervisor, launch->command.stdio, err));
    TRY(job_start(job, supervisor, &launch->command, err));
    TRY(streams_relay(streams, err));
    return job_wait(job, supervisor, wait_status, launch->run->final_directory, err);
}

static remit_status run_in_sandbox(struct launch *launch, int *wait_status, remit_error *err)
{
    const struct request_context *context = &launch->context;
    const unsigned flags = launch->options->flags;
    TRY(context_directory(context, launch->directory, err));
    launch->command.directory = launch->directory;
    launch->command.environment =
        (const char *const *)(context->environment != NULL ? context->environment : environ);
    launch->command.search_path = program_search_path_for(context);
    launch->command.is_kept = (flags & REMIT_RUN_KEEP) != 0;

    /* In this order, so that the job is cleared last. */
    SCOPED(job) job = {(flags & REMIT_RUN_STAND_IN) != 0, -1, -1, -1, launch->signals};
    SCOPED(supervisor) supervisor = {launch->options, .channel = -1};
    SCOPED(streams) streams = {0};
    job.streams = launch->command.is_kept ? &streams : NULL;
    job_open_terminal(&job);
    TRY(create_sandbox(launch, job.terminal >= 0, &supervisor, err));
    if (launch->command.is_kept)
        return run_kept(launch, &job, &supervisor, &streams, wait_status, err);
    TRY(job_start(&job, &supervisor, &launch->command, err));
    supervisor_destroy_sandbox(&supervisor);
    return job_wait(&job, &supervisor, wait_status, launch->run->final_directory, err);
}

static remit_status take_context(struct launch *launch, remit_error *err)
{
    const remit_run_options *options = launch->options;
    launch->signals = -1;
    if ((options->flags & REMIT_RUN_CONTEXT) == 0)
        return REMIT_OK;
    launch->signals = options->signals;
    launch->context.root = launch->run->root;
    launch->context.environment = options->environment;
    if (options->directory == NULL)
        return REMIT_OK;
    SCOPED(resolved_path) real = {0};
    if (options->directory[0] == '/')
        TRY(path_resolve_for(&launch->context, options->directory, 0, &real, err));
    if (real.type != S_IFDIR)
        return FAIL_INPUT(err, "%.512s is not the absolute path of a directory",
                          options->directory);
    launch->context.directory = memcpy(launch->start, real.path, strlen(real.path) + 1);
    return REMIT_OK;
}

remit_status run_start(const struct run *run, int *wait_status, remit_error *err)
{
    static const remit_run_options defaults = {0};
    if (run->token == NULL || (run->argv == NULL && run->line == NULL) || wait_status == NULL)
        return FAIL_NULL(err);
    SCOPED(launch) launch = {run, {run->token}, run->options != NULL ? run->options : &defaults};
    if ((launch.options->flags & ~KNOWN_FLAGS) != 0)
        return FAIL_INPUT(err, "the options hold a flag that this version does not know");
    TRY(take_context(&launch, err));
    TRY(take_stdio(launch.command.stdio, launch.options->stdio, err));
    if (run->line != NULL)
        TRY(judge_line(&launch, err));
    else
        TRY(judge_command(&launch, err));
    return run_in_sandbox(&launch, wait_status, err);
}

remit_status remit_run(const remit_token *token, const char *const argv[],
                       const remit_run_options *options, int *wait_status, remit_error *err)
{
    return run_start(&(struct run){token, argv, .options = options}, wait_status,
                     ERROR_OR_SPARE(err));
}

remit_status remit_run_shell(const remit_token *token, const char *line,
                             const remit_run_options *options, int *wait_status, remit_error *err)
{
    return run_start(&(struct run){token, NULL, line, options}, wait_status, ERROR_OR_SPARE(err));
}
