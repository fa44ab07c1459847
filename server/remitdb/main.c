/* remitdb: work on the service's store that the service does not do itself. */
#include "remitdb/remitdb.h"

#include "verify/state/home.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum {
    EXIT_REFUSED = 1,
    EXIT_SETUP = 2
};

static const struct flag common_flags[] = {
    {"db", "URL",
     .help = "the store, as remitd is given it (default " HOME_DATABASE " in the home)"},
    {"home", "DIR", .help = "the service's home (default REMIT_HOME, else $XDG_STATE_HOME/remit)"},
    {"help", .help = "show this help", .letter = 'h'},
    {0},
};
static const struct flag no_flags[] = {{0}};
static const struct flag force_flags[] = {
    {"force", .help = "go on although the log may not verify"},
    {0},
};
static const struct flag archive_flags[] = {
    {"older-than", "DURATION", .help = "how long records stay after their grant has expired"},
    {0},
};

static const struct command {
    const char *name;
    const char *operand; /* NULL if it takes none */
    const char *summary;
    const char *about;
    const char *example;
    const struct flag *flags;
    job_work *handler;
} commands[] = {
    {"backup", "FILE", "copy a SQLite store while the service runs",
     "Writes one moment of a SQLite store to a new file. The service may be running.",
     "/var/backups/remit-monday.db", no_flags, run_backup},
    {"restore", "FILE", "put a backup in the store's place, and end every earlier token",
     "Replaces a SQLite store with a backup, and keeps the old file beside it. A backup cannot\n"
     "know what was revoked later, so every key is replaced and every earlier token ends. Stop\n"
     "the service first.",
     "/var/backups/remit-monday.db", force_flags, run_restore},
    {"recover", NULL, "end every earlier token, after a store was set back by other means",
     "Does to a store what restore does to a backup. Run it after restoring PostgreSQL, a "
     "snapshot\n"
     "or a copied file, before any replica starts.",
     "--db postgresql://remit@db.example.com/remit", no_flags, run_recover},
    {"move", "URL", "move a SQLite store to PostgreSQL",
     "Copies a SQLite store into an empty PostgreSQL database, verifies the log there, and puts\n"
     "the file out of use. Tokens, keys and hosts go on as before. Stop the service first.",
     "postgresql://remit@db.example.com/remit", force_flags, run_move},
    {"archive", "FILE", "move the log's oldest records to a signed file",
     "Writes the log's oldest records to a new file, which remit audit verify --file checks, and\n"
     "removes them and their grants from the store. The service may be running.",
     "--older-than 90d /var/backups/remit-log-001.jsonl", archive_flags, run_archive},
    {"retire", "NAME", "stop waiting for a host that is gone",
     "Marks a replica's home or a person's host, by its name in remit audit hosts, as removed.\n"
     "New keys and freezes then do not wait for it. If it reports again, it counts again.",
     "--db postgresql://remit@db.example.com/remit web-2/5f0c91aa", no_flags, run_retire},
};

static void describe_all(struct buffer *out)
{
    buffer_add_string(out, "Usage: remitdb COMMAND [OPTIONS]\n\n"
                           "Backs up, restores, moves and prunes the store of remitd.\n\n"
                           "Commands:\n");
    for (size_t i = 0; i < COUNT(commands); i++)
        buffer_printf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
    buffer_printf(out,
                  "\nremitdb COMMAND --help describes each; remitdb --version shows the version.\n"
                  "Exit status: 0 done, 1 refused, 2 usage or set-up error.\n\n"
                  "Example:\n  remitdb %s %s\n",
                  commands[0].name, commands[0].example);
}

static void describe(const struct command *command, const struct flag *const tables[],
                     struct buffer *out)
{
    buffer_printf(out, "Usage: remitdb %s [OPTIONS]%s%s\n\n%s\n\nOptions:\n", command->name,
                  command->operand != NULL ? " " : "",
                  command->operand != NULL ? command->operand : "", command->about);
    options_describe(out, tables);
    buffer_printf(out, "\nExample:\n  remitdb %s %s\n", command->name, command->example);
}

/* No argument is quoted in an error: any may be a URL with a password. */
static remit_status run_command(const struct command *command, char *const arguments[],
                                struct job *job, remit_error *err)
{
    const struct flag *const tables[] = {command->flags, common_flags, NULL};
    const struct options *options = &job->options;
    TRY(options_parse(arguments, tables, &job->options, err));
    if (options_has(options, "help")) {
        describe(command, tables, &job->output);
        return REMIT_OK;
    }
    job->operand = options->operands[0];
    if (options->operand_count != (command->operand != NULL) ||
        (job->operand != NULL && job->operand[0] == '\0') ||
        (job->operand != NULL && command->handler != run_move &&
         strstr(job->operand, "://") != NULL))
        return FAIL_INPUT(err, "expected %s%s; see remitdb %s --help",
                          command->operand != NULL ? "one " : "no argument",
                          command->operand != NULL ? command->operand : "", command->name);
    TRY(secret_init(err));
    TRY(home_find(options_value(options, "home"), &job->service.home, err));
    TRY(service_database_url(job->service.home, options_value(options, "db"), &job->url, err));
    TRY(store_locate(job->url, &job->address, err));
    return command->handler(job, err);
}

static remit_status dispatch(char *const argv[], struct job *job, remit_error *err)
{
    const char *name = argv[0] != NULL ? argv[0] : "";
    for (size_t i = 0; i < COUNT(commands); i++)
        if (string_equal(name, commands[i].name))
            return run_command(&commands[i], argv + 1, job, err);
    if (string_equal(name, "--version"))
        buffer_printf(&job->output, "remitdb %s\n", remit_version());
    else if (string_among(name, (const char *const[]){"help", "--help", "-h", NULL}))
        describe_all(&job->output);
    else
        return FAIL_INPUT(err, "expected a command first; see remitdb --help");
    return REMIT_OK;
}

static void job_clear(struct job *job)
{
    options_clear(&job->options);
    service_clear(&job->service);
    string_clear(&job->url);
    buffer_clear(&job->output);
}

int main(int argc, char *argv[])
{
    umask(077);
    /* A core dump would hold the master secret. */
    prctl(PR_SET_DUMPABLE, 0);
    (void)signal(SIGXFSZ, SIG_IGN);

    SCOPED(job) job = {.service.address_fd = -1};
    remit_error error;
    remit_status status = dispatch(argv + (argc > 0), &job, &error);
    if (status == REMIT_OK && (fputs(buffer_text(&job.output), stdout) < 0 || fflush(stdout) != 0))
        status =
            FAIL_ERRNO(&error, REMIT_SETUP, "the work is done, but its report was not written");
    if (status == REMIT_OK)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "remitdb: %s\n", error.message);
    return status == REMIT_CONFLICT || status == REMIT_NOT_FOUND ? EXIT_REFUSED : EXIT_SETUP;
}
