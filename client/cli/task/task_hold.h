/*
 * Making sure that a harness will run the hook. Where it can, `remit task` hands the hook to the
 * harness on its command line. Then it starts the harness once without a model, and goes on only if
 * that trial shows the hook loaded.
 */
#ifndef CLI_TASK_TASK_HOLD_H
#define CLI_TASK_TASK_HOLD_H

#include "adapters/hook/settings.h"

/* The command is three arrays of words, joined. */
struct launch {
    struct installation installation; /* its harness is NULL for any other program */
    char *remit;
    json_t *program; /* up to the word that names the harness */
    json_t *added;   /* by Remit */
    json_t *given;   /* by the user */
};

void launch_clear(struct launch *launch);

/* task_command.c: fills in the harness and the words. */
MUST_CHECK remit_status launch_read_command(const char *const argv[], struct launch *out,
                                            remit_error *err);

/* `program`, `added` and `words`, as an array to free, whose strings are borrowed. */
MUST_CHECK remit_status launch_argv(const struct launch *launch, const json_t *words, char ***out,
                                    remit_error *err);

/* "" past the end. */
const char *word_at(const json_t *words, size_t index);

/* Is `word` this flag, alone or with its value attached? */
bool word_is_flag(const char *word, const char *flag);
bool words_have_flag(const json_t *words, const char *flag);

/* task_trial.c: one start of the harness, with no terminal and no token. */
struct trial {
    pid_t pid;
    int input;  /* a socket that is its standard input and output, if it `converses` */
    int errors; /* a file with what else it printed */
    char *handshake;
    int64_t left;    /* milliseconds */
    bool is_heard;   /* the hook ran */
    int exit_status; /* -1 unless it exited by itself */
};

#define TRIAL_UNSTARTED .input = -1, .errors = -1

/* `variables` is NULL, or NAME=VALUE strings and then NULL. */
MUST_CHECK remit_status trial_start(const struct launch *launch, const json_t *words,
                                    const char *const variables[], bool converses,
                                    struct trial *out, remit_error *err);

/* Waits until `input` can be read or, with none, until the harness exits. False if time is up. */
bool trial_await(struct trial *trial);

/* Waits until the harness exits. One that has run the hook need not. */
MUST_CHECK remit_status trial_finish(struct trial *trial, remit_error *err);

/* A denial with `reason`, and the last thing that the harness printed. */
MUST_CHECK remit_status trial_refuse(const struct trial *trial, const char *reason,
                                     remit_error *err);
void trial_clear(struct trial *trial);

/* task_hold_NAME.c: each may add words and variables, and refuses unless its trial succeeds. */
MUST_CHECK remit_status hold_claude(struct launch *launch, remit_error *err);
MUST_CHECK remit_status hold_codex(struct launch *launch, remit_error *err);
MUST_CHECK remit_status hold_gemini(struct launch *launch, remit_error *err);

#endif
