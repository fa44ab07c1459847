/*
 * Command lines, described by tables from which the help is made too. Unlike getopt_long this takes
 * no abbreviations, which a new flag could break, and refuses a repeated flag that would be lost.
 */
#ifndef PROGRAM_OPTIONS_H
#define PROGRAM_OPTIONS_H

#include "base/buffer.h"

/*
 * A table of these ends with a NULL name. One with the name "" stands for a program: the first
 * operand then ends the options, since the rest are the program's own.
 */
struct flag {
    const char *name;    /* without the dashes */
    const char *operand; /* as the help shows it; NULL for a switch */
    const char *help;
    char letter;
    bool repeatable;
};

struct given_flag {
    const struct flag *flag;
    const char *value; /* "" for a switch */
};

/* The strings belong to the argument vector. */
struct options {
    struct given_flag *given;
    size_t given_count;
    const char **operands; /* NULL-terminated */
    size_t operand_count;
};

/* `argv` and `tables` both end with NULL. Everything after "--" is an operand. */
MUST_CHECK remit_status options_parse(char *const argv[], const struct flag *const tables[],
                                      struct options *out, remit_error *err);
void options_clear(struct options *options);

/* NULL if the flag was not given. */
const char *options_value(const struct options *options, const char *name);

static inline bool options_has(const struct options *options, const char *name)
{
    return options_value(options, name) != NULL;
}

/* Adds a line of help for each flag. */
void options_describe(struct buffer *out, const struct flag *const tables[]);

#endif
