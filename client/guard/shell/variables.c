/* Which assignments need `env`, and which variables are safe to do arithmetic on. */
#include "guard/shell/walk.h"

#include "base/text.h"
#include "guard/sandbox/environment.h"

/* Assigning to one of these changes what a command or a path means, or evaluates the value. */
static bool steers_shell(const char *name)
{
    static const char *const names[] = {
        "PATH",       "CDPATH",        "EXECIGNORE", "GLOBIGNORE", "ENV",        "OLDPWD",
        "SHELLOPTS",  "PS4",           "OPTIND",     "RANDOM",     "SRANDOM",    "SECONDS",
        "HISTCMD",    "MAILCHECK",     "SHLVL",      "DIRSTACK",   "PIPESTATUS", "POSIXLY_CORRECT",
        "TEXTDOMAIN", "TEXTDOMAINDIR", NULL};
    return string_among(name, names) || string_starts(name, "BASH") || string_starts(name, "LD_");
}

/* The shell itself fills these with text that the line can choose. */
static bool holds_text(const char *name)
{
    static const char *const names[] = {"_",      "REPLY",    "OPTARG",   "MAPFILE", "PWD",
                                        "OLDPWD", "DIRSTACK", "FUNCNAME", NULL};
    const char *inherited = getenv(name);
    return string_among(name, names) || string_starts(name, "BASH") || environment_sets(name) ||
           (inherited != NULL && inherited[strspn(inherited, TEXT_DIGITS "-")] != '\0');
}

remit_status walk_assign(struct walk *walk, struct span name, bool is_number, bool exported)
{
    SCOPED(buffer) text = {0};
    buffer_add(&text, name.data, name.len);
    TRY(buffer_check(&text, walk->err));
    if (name.len == 0 || shell_name_len(text.data) != name.len)
        return FAIL_UNJUDGED(walk->err, "\"%.100s\" is not a plain variable's name", text.data);
    if (!is_number)
        TRY(document_set(walk->texts, text.data, json_true(), walk->err));
    /* A variable that was inherited stays exported. Bash overwrites _ for each command. */
    bool reaches = exported || steers_shell(text.data) || environment_sets(text.data) ||
                   (getenv(text.data) != NULL && !string_equal(text.data, "_"));
    if (!reaches)
        return REMIT_OK;
    return walk->visit(&(struct step){.kind = KIND_ENV, .target = text.data}, walk->context,
                       walk->err);
}

remit_status walk_need_number(struct walk *walk, const char *name)
{
    return document_set(walk->numbers, name, json_true(), walk->err);
}

/* Loops and functions run out of order, so this waits until the whole line has been seen. */
remit_status walk_check_variables(struct walk *walk)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(walk->numbers, name, value)
        if (json_object_get(walk->texts, name) != NULL || holds_text(name))
            return FAIL_UNJUDGED(walk->err,
                                 "$%.100s may not be a number, and in arithmetic, or unquoted in a "
                                 "test, its value can run commands",
                                 name);
    if (walk->has_array && walk->declares_unknown)
        return FAIL_UNJUDGED(walk->err, "%s",
                             "a value declared beside an array may be evaluated as (...)");
    return REMIT_OK;
}
