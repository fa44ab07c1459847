#include "program/options.h"

enum {
    HELP_COLUMN = 26
};

static bool flag_matches(const struct flag *flag, struct span word)
{
    if (span_skip(&word, "--"))
        return span_equal(word, span_of(flag->name));
    return word.len == 2 && word.data[1] == flag->letter;
}

static const struct flag *find_flag(const struct flag *const tables[], struct span word)
{
    for (; *tables != NULL; tables++)
        for (const struct flag *flag = *tables; flag->name != NULL; flag++)
            if (flag_matches(flag, word))
                return flag;
    return NULL;
}

/* Reads the flag at argv[*at], and moves *at onto its value if that is the next word. */
static remit_status take_flag(char *const argv[], size_t *at, const struct flag *const tables[],
                              struct options *out, remit_error *err)
{
    struct span rest = span_of(argv[*at]);
    struct span word;
    bool joined = span_split(&rest, '=', &word);
    const struct flag *flag = find_flag(tables, word);
    if (flag == NULL || flag->name[0] == '\0')
        return FAIL_INPUT(err, "unknown option %.*s", (int)word.len, word.data);
    if (!flag->repeatable && options_has(out, flag->name))
        return FAIL_INPUT(err, "--%s is given twice", flag->name);
    if (flag->operand == NULL && joined)
        return FAIL_INPUT(err, "--%s takes no value", flag->name);

    const char *value = rest.data;
    if (flag->operand != NULL && !joined)
        value = argv[++*at];
    /* A flag where the value should be means that the value was forgotten. */
    if (flag->operand != NULL &&
        (value == NULL || value[0] == '\0' || (!joined && string_starts(value, "--"))))
        return FAIL_INPUT(err, "--%s needs a value: %s", flag->name, flag->operand);
    out->given[out->given_count++] = (struct given_flag){flag, value};
    return REMIT_OK;
}

remit_status options_parse(char *const argv[], const struct flag *const tables[],
                           struct options *out, remit_error *err)
{
    size_t count = 0;
    while (argv[count] != NULL)
        count++;
    *out = (struct options){.given = calloc(count + 1, sizeof *out->given),
                            .operands = calloc(count + 1, sizeof *out->operands)};
    if (out->given == NULL || out->operands == NULL)
        return FAIL_MEMORY(err);

    const bool takes_program = find_flag(tables, span_of("--")) != NULL;
    bool flags_ended = false;
    for (size_t at = 0; at < count; at++) {
        flags_ended |= takes_program && out->operand_count > 0;
        if (flags_ended || argv[at][0] != '-' || argv[at][1] == '\0')
            out->operands[out->operand_count++] = argv[at];
        else if (string_equal(argv[at], "--"))
            flags_ended = true;
        else
            TRY(take_flag(argv, &at, tables, out, err));
    }
    return REMIT_OK;
}

void options_clear(struct options *options)
{
    free(options->given);
    free((void *)options->operands);
    *options = (struct options){0};
}

const char *options_value(const struct options *options, const char *name)
{
    for (size_t i = 0; i < options->given_count; i++)
        if (string_equal(options->given[i].flag->name, name))
            return options->given[i].value;
    return NULL;
}

void options_describe(struct buffer *out, const struct flag *const tables[])
{
    for (; *tables != NULL; tables++) {
        for (const struct flag *flag = *tables; flag->name != NULL; flag++) {
            size_t start = out->len;
            buffer_add_string(out, "  ");
            if (flag->letter != '\0')
                buffer_printf(out, "-%c, ", flag->letter);
            buffer_printf(out, "--%s %s", flag->name, flag->operand == NULL ? "" : flag->operand);
            int used = (int)(out->len - start);
            buffer_printf(out, "%*s%s\n", used < HELP_COLUMN ? HELP_COLUMN - used : 1, "",
                          flag->help);
        }
    }
}
