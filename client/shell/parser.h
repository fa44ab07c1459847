/* What the parts of the shell parser share. */
#ifndef SHELL_PARSER_H
#define SHELL_PARSER_H

#include "shell/syntax.h"

enum {
    HEREDOCS_MAX = 16
};

#define WORD_ENDS " \t\n;&|()<>"

/* A here-document whose body starts after the next newline. */
struct heredoc {
    struct node *owner;
    const struct word *delimiter;
    bool strips_tabs;
};

struct parser {
    struct script *script;
    const char *start;
    const char *at;
    size_t depth;
    bool in_substitution;
    bool had_heredoc;
    struct heredoc heredocs[HEREDOCS_MAX];
    size_t heredoc_count;
    remit_error *err;
};

/* These look through backslash-newline, as bash does everywhere but in quotes and comments. */
char parser_peek(struct parser *in);
bool parser_accept(struct parser *in, const char *text);
bool parser_sees(struct parser *in, const char *text);
bool parser_accept_keyword(struct parser *in, const char *keyword);
bool parser_sees_keyword(struct parser *in, const char *keyword);

/* Is `byte` the end of the text, or one of `set`? */
static inline bool ends_or_among(char byte, const char *set)
{
    return strchr(set, byte) != NULL;
}

/* Skips blanks and a comment; the second also newlines, and the here-documents after them. */
void parser_skip_blanks(struct parser *in);
MUST_CHECK remit_status parser_skip_lines(struct parser *in);

MUST_CHECK remit_status parser_fail(struct parser *in, const char *expected);

/* A parser for nested text, one level deeper. */
MUST_CHECK remit_status parser_nest(const struct parser *in, const char *text, struct parser *out);
MUST_CHECK remit_status parser_descend(struct parser *in);

/* `parent` may be NULL. The script owns the node. */
MUST_CHECK remit_status node_add(struct parser *in, struct node *parent, enum node_type type,
                                 struct node **out);
MUST_CHECK remit_status node_add_word(struct parser *in, struct node *node, struct word **out);

MUST_CHECK remit_status node_add_variable(struct parser *in, struct node *parent, struct span name,
                                          unsigned traits);

/* grammar.c: commands up to a closing keyword, bracket or the end. */
MUST_CHECK remit_status parse_list(struct parser *in, struct node *parent);

/* condition.c: what follows [[. */
MUST_CHECK remit_status parse_condition(struct parser *in, struct node *owner);

/* redirect.c */
bool parser_sees_redirect(struct parser *in);
MUST_CHECK remit_status parse_redirect(struct parser *in, struct node *owner);
MUST_CHECK remit_status parse_heredoc_bodies(struct parser *in);

enum word_position {
    WORD_PLAIN,
    WORD_ASSIGNABLE, /* NAME=(...) and NAME[...]= mean something here */
    WORD_ELEMENT,    /* inside NAME=(...) */
    WORD_REGEX       /* after =~, where ( | ) belong to the word */
};

/* word.c. Whatever runs inside a word becomes a child of `owner`. */
MUST_CHECK remit_status parse_word(struct parser *in, struct node *owner,
                                   enum word_position position, struct word *out);
MUST_CHECK remit_status parse_double_quoted(struct parser *in, struct node *owner, char end,
                                            struct word *word);
MUST_CHECK remit_status parse_single_quoted(struct parser *in, struct word *word);
MUST_CHECK remit_status parse_escaped_quoted(struct parser *in, struct word *word);

/* To be called before anything is added to a word. */
void word_extend(struct word *word);
void word_add(struct word *word, char byte);

/* expansion.c. The first starts at a `$` or a backtick. */
MUST_CHECK remit_status parse_expansion(struct parser *in, struct node *owner, bool in_quotes,
                                        struct word *word);
MUST_CHECK remit_status parse_substitution(struct parser *in, struct node *owner);

/* Up to and including `end`, which is a closing bracket or "))". */
MUST_CHECK remit_status parse_arithmetic(struct parser *in, struct node *owner, const char *end);

/* Notes that a whole word is evaluated as arithmetic. */
MUST_CHECK remit_status require_number(struct parser *in, struct node *owner,
                                       const struct word *word);

#endif
