/* Bash's builtins: which are harmless, and which arguments would make one run or assign things. */
#include "shell/walk.h"

#include "base/text.h"

static const char *text_of(const struct word *word)
{
    return buffer_text(&word->text);
}

static remit_status refuse_word(struct walk *walk, const struct invocation *call,
                                const struct word *word)
{
    return FAIL_UNCHECKABLE(walk->err, "%s with %.*s may run or assign something unseen",
                            text_of(call->words), WORD_SHOWN(word));
}

static remit_status refuse_dynamic_code(struct walk *walk, const struct invocation *call)
{
    return FAIL_UNCHECKABLE(walk->err, "%s runs code that is not known until the line runs",
                            text_of(call->words));
}

static remit_status check_source(struct walk *walk, const struct invocation *call)
{
    walk->has_sourced = true;
    return walk->may_run_anything ? walk_as_program(walk, call, "bash")
                                  : refuse_dynamic_code(walk, call);
}

/* Could its value start with `byte`? */
static bool may_start(const struct word *word, size_t offset, char byte)
{
    if (word->is_variable || word->text.len <= offset)
        return word->computed;
    return word->text.data[offset] == byte;
}

static remit_status assign_named(struct walk *walk, const struct invocation *call,
                                 const struct word *name, unsigned traits)
{
    if (name->computed)
        return refuse_word(walk, call, name);
    return walk_variable(walk, buffer_span(&name->text), traits);
}

/*
 * Skips the options, and sets *at to the first operand. Letters in `valued` take a value, those in
 * `naming` take a variable to assign, and any other must be in `plain`.
 */
static remit_status take_options(struct walk *walk, const struct invocation *call,
                                 const char *plain, const char *valued, const char *naming,
                                 size_t *at)
{
    for (*at = 1; *at < call->count && may_start(&call->words[*at], 0, '-'); ++*at) {
        const struct word *word = &call->words[*at];
        if (word_is(word, "--")) {
            ++*at;
            break;
        }
        const char *letter = word->is_variable || word->text.len == 0 ? "" : word->text.data + 1;
        letter += strspn(letter, plain);
        if (*letter == '\0' && !word->computed)
            continue;
        bool names = *letter != '\0' && strchr(naming, *letter) != NULL;
        bool attached = *letter != '\0' && letter[1] != '\0';
        if (*letter == '\0' || word->splits || (!names && strchr(valued, *letter) == NULL) ||
            (word->computed && (names || !attached)))
            return refuse_word(walk, call, word);
        unsigned traits = TRAITS_OF_TEXT | (*letter == 'a' ? TRAIT_ARRAY : 0);
        if (names && attached)
            TRY(walk_variable(walk, span_of(letter + 1), traits));
        if (attached || ++*at == call->count)
            continue;
        if (word[1].splits)
            return refuse_word(walk, call, &word[1]);
        if (names)
            TRY(assign_named(walk, call, &word[1], traits));
    }
    return REMIT_OK;
}

static remit_status assign_operands(struct walk *walk, const struct invocation *call, size_t at,
                                    unsigned traits)
{
    for (; at < call->count; at++)
        TRY(assign_named(walk, call, &call->words[at], traits));
    return REMIT_OK;
}

static remit_status check_read(struct walk *walk, const struct invocation *call)
{
    size_t at = 0;
    TRY(take_options(walk, call, "ers", "dinNptu", "a", &at));
    return assign_operands(walk, call, at, TRAITS_OF_TEXT);
}

static remit_status check_mapfile(struct walk *walk, const struct invocation *call)
{
    size_t at = 0;
    TRY(take_options(walk, call, "t", "dnOsu", "", &at));
    return assign_operands(walk, call, at, TRAITS_OF_TEXT | TRAIT_ARRAY);
}

static remit_status check_unset(struct walk *walk, const struct invocation *call)
{
    size_t at = 0;
    TRY(take_options(walk, call, "vf", "", "", &at));
    return assign_operands(walk, call, at, TRAIT_ASSIGNED);
}

static remit_status check_getopts(struct walk *walk, const struct invocation *call)
{
    if (call->count < 3 || call->words[1].splits || may_start(&call->words[1], 0, '-'))
        return refuse_word(walk, call, &call->words[call->count - 1]);
    return assign_named(walk, call, &call->words[2], TRAITS_OF_TEXT);
}

static remit_status check_printf(struct walk *walk, const struct invocation *call)
{
    size_t at = 0;
    /* -v does nothing without a format after it. */
    if (call->count == 2 && !call->words[1].splits)
        return REMIT_OK;
    TRY(take_options(walk, call, "", "", "v", &at));
    /* %n assigns to the variable that its argument names. */
    const struct word *format = &call->words[at];
    for (const char *mark = at < call->count ? text_of(format) : "";
         (mark = strchr(mark, '%')) != NULL;) {
        mark += 1 + strspn(mark + 1, TEXT_DIGITS "#'-+ .*hjlLtz");
        if (*mark == 'n')
            return refuse_word(walk, call, format);
        mark += *mark != '\0';
    }
    if (at + 1 < call->count && format->computed)
        return refuse_word(walk, call, format);
    return at < call->count && format->splits ? refuse_word(walk, call, format) : REMIT_OK;
}

static remit_status check_wait(struct walk *walk, const struct invocation *call)
{
    for (size_t i = 1; i < call->count; i++) {
        const struct word *word = &call->words[i];
        if (word->is_variable)
            TRY(walk_variable(walk, buffer_span(&word->text), TRAIT_EVALUATED));
        else if (!word->is_number && !word_is(word, "-n") && may_start(word, 0, '-'))
            return refuse_word(walk, call, word);
    }
    return REMIT_OK;
}

/* `-v a[...]` evaluates its subscript, and a word that splits could supply both halves. */
static remit_status check_test(struct walk *walk, const struct invocation *call)
{
    for (size_t i = 1; i < call->count; i++) {
        const struct word *word = &call->words[i];
        if (word->splits && word->is_variable)
            TRY(walk_variable(walk, buffer_span(&word->text), TRAIT_EVALUATED));
        else if (word->splits && !word->is_number)
            return FAIL_UNCHECKABLE(
                walk->err, "unquoted in a test, %.*s can run commands; quote it", WORD_SHOWN(word));
        bool may_be_v = word->computed ? may_start(word, 0, '-') : word_is(word, "-v");
        if (may_be_v && i + 1 < call->count &&
            (word[1].computed || strchr(text_of(&word[1]), '[') != NULL))
            return refuse_word(walk, call, &word[1]);
    }
    return REMIT_OK;
}

static remit_status check_declaration(struct walk *walk, const struct invocation *call)
{
    unsigned common = word_is(call->words, "export") ? TRAIT_EXPORTED : 0;
    for (size_t i = 1; i < call->count; i++) {
        const struct word *word = &call->words[i];
        const char *text = text_of(word);
        if (!word->computed && text[0] == '-') {
            if (text[1 + strspn(text + 1, "-aAglprux")] != '\0')
                return refuse_word(walk, call, word);
            common |= strchr(text, 'x') != NULL ? TRAIT_EXPORTED : 0;
            common |= strpbrk(text, "aA") != NULL ? TRAIT_ARRAY : 0;
            continue;
        }
        size_t name_len = word->name_len > 0 ? word->name_len : strcspn(text, "=");
        if (word->splits || (word->name_len == 0 && word->computed &&
                             (text[name_len] != '=' || may_start(word, 0, '-'))))
            return refuse_word(walk, call, word);
        size_t value_at = strcspn(text, "=") + 1;
        unsigned traits = TRAIT_ASSIGNED;
        if (word->name_len > 0 || value_at <= word->text.len)
            traits = word->name_len > 0 ? assignment_traits(word) : TRAITS_OF_TEXT;
        if ((traits & TRAIT_TEXT) != 0 && !word->has_elements && may_start(word, value_at, '('))
            traits |= TRAIT_REPARSED;
        TRY(walk_variable(walk, (struct span){text, name_len}, traits | common));
    }
    return REMIT_OK;
}

/* Other options export every assignment, or change how the rest of the line is read. */
static remit_status check_set(struct walk *walk, const struct invocation *call)
{
    static const char *const options[] = {"errexit", "errtrace", "functrace", "noclobber",
                                          "noglob",  "nounset",  "pipefail",  "verbose",
                                          "xtrace",  "monitor",  "notify",    NULL};
    for (size_t i = 1; i < call->count && !word_is(&call->words[i], "--"); i++) {
        const struct word *word = &call->words[i];
        const char *text = text_of(word);
        if (!may_start(word, 0, '-') && !may_start(word, 0, '+'))
            break;
        if (word->computed || text[1 + strspn(text + 1, "bCeEfhmoTuvx")] != '\0')
            return refuse_word(walk, call, word);
        for (const char *letter = text;
             (letter = strchr(letter + 1, 'o')) != NULL && i + 1 < call->count;)
            if (call->words[++i].computed || !string_among(text_of(&call->words[i]), options))
                return refuse_word(walk, call, &call->words[i]);
    }
    return REMIT_OK;
}

static remit_status check_shopt(struct walk *walk, const struct invocation *call)
{
    static const char *const safe[] = {"-s",       "-u",         "-q",          "-p",
                                       "dotglob",  "extglob",    "failglob",    "globstar",
                                       "nullglob", "nocaseglob", "nocasematch", NULL};
    bool changes = false;
    for (size_t i = 1; i < call->count; i++) {
        const struct word *word = &call->words[i];
        changes |= may_start(word, 0, '-') && !word_is(word, "-p") && !word_is(word, "-q");
        if (changes && (word->computed || !string_among(text_of(word), safe)))
            return refuse_word(walk, call, word);
    }
    return REMIT_OK;
}

static remit_status check_jobs(struct walk *walk, const struct invocation *call)
{
    size_t at = 0;
    return take_options(walk, call, "lnprs", "", "", &at);
}

static remit_status check_hash(struct walk *walk, const struct invocation *call)
{
    size_t at = 0;
    return take_options(walk, call, "dlrt", "", "", &at);
}

static remit_status check_exit(struct walk *walk, const struct invocation *call)
{
    (void)walk;
    if (!call->may_be_skipped &&
        (call->count == 1 ||
         (call->count == 2 && call->words[1].is_number && !call->words[1].splits)))
        *call->outcome = (struct cwd_outcome){0};
    return REMIT_OK;
}

static const struct shell_builtin builtins[] = {
    {":", COMMAND_HARMLESS},
    {"true", COMMAND_HARMLESS},
    {"false", COMMAND_HARMLESS},
    {"echo", COMMAND_HARMLESS},
    {"pwd", COMMAND_HARMLESS},
    {"dirs", COMMAND_HARMLESS},
    {"type", COMMAND_HARMLESS},
    {"times", COMMAND_HARMLESS},
    {"shift", COMMAND_HARMLESS},
    {"break", COMMAND_HARMLESS},
    {"continue", COMMAND_HARMLESS},
    {"return", COMMAND_HARMLESS},
    {"command", COMMAND_HARMLESS},
    {"builtin", COMMAND_HARMLESS},
    {"exec", COMMAND_HARMLESS},
    {"exit", COMMAND_HARMLESS, check_exit},
    {"cd", COMMAND_HARMLESS, walk_cd},
    {"pushd", COMMAND_HARMLESS, walk_cd},
    {"popd", COMMAND_HARMLESS, walk_cd},
    {"printf", COMMAND_HARMLESS, check_printf},
    {"test", COMMAND_HARMLESS, check_test},
    {"[", COMMAND_HARMLESS, check_test},
    {"wait", COMMAND_HARMLESS, check_wait},
    {"read", COMMAND_HARMLESS, check_read},
    {"mapfile", COMMAND_HARMLESS, check_mapfile},
    {"readarray", COMMAND_HARMLESS, check_mapfile},
    {"getopts", COMMAND_HARMLESS, check_getopts},
    {"unset", COMMAND_HARMLESS, check_unset},
    {"set", COMMAND_HARMLESS, check_set},
    {"shopt", COMMAND_HARMLESS, check_shopt},
    {"declare", COMMAND_HARMLESS, check_declaration},
    {"typeset", COMMAND_HARMLESS, check_declaration},
    {"local", COMMAND_HARMLESS, check_declaration},
    {"export", COMMAND_HARMLESS, check_declaration},
    {"readonly", COMMAND_HARMLESS, check_declaration},

    {"alias", COMMAND_BUILTIN},
    {"unalias", COMMAND_BUILTIN},
    {"bg", COMMAND_BUILTIN},
    {"fg", COMMAND_BUILTIN},
    {"bind", COMMAND_BUILTIN},
    {"caller", COMMAND_BUILTIN},
    {"complete", COMMAND_BUILTIN},
    {"compopt", COMMAND_BUILTIN},
    {"disown", COMMAND_BUILTIN},
    {"help", COMMAND_BUILTIN},
    {"history", COMMAND_BUILTIN},
    {"kill", COMMAND_BUILTIN},
    {"logout", COMMAND_BUILTIN},
    {"suspend", COMMAND_BUILTIN},
    {"ulimit", COMMAND_BUILTIN},
    {"umask", COMMAND_BUILTIN},
    {"jobs", COMMAND_BUILTIN, check_jobs},
    {"hash", COMMAND_BUILTIN, check_hash},
    {"source", COMMAND_BUILTIN, check_source},
    {".", COMMAND_BUILTIN, check_source},

    {"eval", COMMAND_BUILTIN, refuse_dynamic_code},
    {"trap", COMMAND_BUILTIN, refuse_dynamic_code},
    {"let", COMMAND_BUILTIN, refuse_dynamic_code},
    {"fc", COMMAND_BUILTIN, refuse_dynamic_code},
    {"enable", COMMAND_BUILTIN, refuse_dynamic_code},
    {"compgen", COMMAND_BUILTIN, refuse_dynamic_code},
    {"coproc", COMMAND_BUILTIN, refuse_dynamic_code},
    {"select", COMMAND_BUILTIN, refuse_dynamic_code},
};

const struct shell_builtin *builtin_find(const struct word *name)
{
    for (size_t i = 0; i < COUNT(builtins); i++)
        if (word_is(name, builtins[i].name))
            return &builtins[i];
    return NULL;
}

bool builtin_declares(const struct shell_builtin *builtin)
{
    return builtin->check == check_declaration;
}

remit_status builtin_unwrap(struct walk *walk, struct invocation *call, bool *unwrapped)
{
    const struct word *next = &call->words[1];
    bool is_command = word_is(call->words, "command");
    *unwrapped = call->count > 1 &&
                 (is_command || word_is(call->words, "builtin") || word_is(call->words, "exec")) &&
                 !(is_command && (word_is(next, "-v") || word_is(next, "-V")));
    if (!*unwrapped)
        return REMIT_OK;
    /* Their options choose another PATH, or another name to start the program under. */
    size_t skipped = word_is(next, "--") && call->count > 2 ? 2 : 1;
    if (skipped == 1 && !next->computed && text_of(next)[0] == '-')
        return refuse_word(walk, call, next);
    call->words += skipped;
    call->count -= skipped;
    return REMIT_OK;
}
