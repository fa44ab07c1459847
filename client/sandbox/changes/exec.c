/*
 * Recording each program that starts, and holding it to the token's `exec` denies. The kernel reads
 * the call's words again afterwards, so a hostile command can race this: it is advice.
 */
#include "sandbox/changes/call.h"

#include "sandbox/run.h"
#include "scope/path.h"

#include <fcntl.h>

/* A receipt holds less than this, and no deny has so many words. */
enum {
    WORDS_MAX = 256,
    WORD_BYTES_MAX = 32 * 1024
};

struct command_words {
    const char *items[WORDS_MAX + 2];
    char text[WORD_BYTES_MAX];
};

/* What does not fit or cannot be read is left out, and marked. */
static void read_words(const struct call *call, struct command_words *out)
{
    size_t used = 0;
    size_t count = 0;
    uint64_t address = 0;
    while (thread_read(call->thread, call->values[0] + count * sizeof address, &address,
                       sizeof address) &&
           address != 0) {
        char *word = out->text + used;
        if (count == WORDS_MAX ||
            !thread_read_string(call->thread, address, word, sizeof out->text - used)) {
            out->items[count++] = "...";
            break;
        }
        out->items[count++] = word;
        used += strlen(word) + 1;
    }
    out->items[count] = NULL;
}

/*
 * Most tries of a search along PATH end here. So does the start of the run's own command, which is
 * on record already: the memory of a fork of init cannot be read.
 */
static bool is_runnable(const struct call *call, const struct location *location, const char *path)
{
    struct stat info;
    SCOPED_FD file = path[0] == '/' ? locate_open(call, path, 0) : -1;
    return fstat(location->object >= 0 ? location->object : file, &info) == 0 &&
           S_ISREG(info.st_mode) && (info.st_mode & 0111) != 0;
}

static remit_status decide_and_record(struct changes *changes, const char *const argv[],
                                      const char *program, remit_error *err)
{
    TRY(decide_started_program(&changes->context, argv, program, err));
    json_auto_t *details = json_pack("{s:s}", "operation", "program");
    const struct audit_event event = {"exec", USE_OPENED, .argv = argv, .details = details};
    const bool is_raised = privileges_raise(changes);
    const remit_status status = receipt_write(&changes->context, &event, NULL, err);
    privileges_lower(is_raised);
    TRY_AT(status, err, "exec %.512s is denied, because its receipt cannot be written", argv[0]);
    return REMIT_OK;
}

/* The first word is the caller's to choose, so it counts only if it is a name of the program. */
static void name_program(const struct resolved_path *program, struct command_words *words)
{
    const char *started_as = program->aliases[0] != NULL ? program->aliases[0] : program->path;
    if (words->items[0] == NULL)
        words->items[1] = NULL;
    if (words->items[0] == NULL || !string_equal(path_base(words->items[0]), path_base(started_as)))
        words->items[0] = started_as;
}

int serve_exec(const struct call *call)
{
    if ((call->changes->setup.flags & RUN_WATCHES_PROGRAMS) == 0)
        return CALL_CONTINUE;
    SCOPED(location) location = LOCATION_INIT;
    SCOPED(change) change;
    change_init(&change, CHANGE_WRITE);
    const struct resolved_path *program = &change.target.resolved;
    locate(call, &call->target,
           LOCATE_FOLLOW | LOCATE_WRITABLE |
               ((call->flags & AT_EMPTY_PATH) != 0 ? LOCATE_EMPTY : 0),
           &location, &change.target);
    if (!is_runnable(call, &location, program->path))
        return CALL_CONTINUE;

    struct command_words words;
    read_words(call, &words);
    name_program(program, &words);
    remit_error reason;
    if (!call_is_waiting(call) ||
        decide_and_record(call->changes, words.items, program->path, &reason) == REMIT_OK)
        return CALL_CONTINUE;
    SCOPED(buffer) target = {0};
    receipt_describe_command(&target, words.items);
    refusal_report_to(call->changes, call->thread, KIND_EXEC, buffer_text(&target), &reason);
    return -EACCES;
}
