/*
 * A bash line as a tree, holding only what the checks need: what runs, what is opened, what is
 * assigned, and in which order. What bash might read another way is refused, not guessed at.
 */
#ifndef SHELL_SYNTAX_H
#define SHELL_SYNTAX_H

#include "base/buffer.h"

#define FAIL_UNCHECKABLE(err, format, ...)                                                         \
    FAIL(err, REMIT_DENIED, "the line cannot be judged: " format, __VA_ARGS__)

struct word {
    struct buffer text; /* without quotes, up to the first expansion; or see `is_variable` */
    struct span source; /* as it was written */
    size_t name_len;    /* if it has the form NAME=VALUE */
    bool quoted;
    bool computed;     /* its value is not known until the line runs */
    bool splits;       /* it may become any number of words */
    bool tilde;        /* `text` starts with a ~ that bash will expand */
    bool is_variable;  /* it is one $NAME and nothing else, and `text` is that name */
    bool is_reread;    /* bash expands its value again, as after >& */
    bool is_pipe;      /* it is one <(...) or >(...) */
    bool is_number;    /* its value, or the VALUE that it assigns, can only be a number */
    bool is_array;     /* NAME=(...) or NAME[...]=VALUE */
    bool has_elements; /* the first of those */
};

void word_clear(struct word *word);

/* What a line may do with a variable. */
enum trait {
    TRAIT_ASSIGNED = 1 << 0,
    TRAIT_TEXT = 1 << 1, /* it may hold something other than a number */
    TRAIT_EXPORTED = 1 << 2,
    TRAIT_ARRAY = 1 << 3,
    TRAIT_EVALUATED = 1 << 4, /* as arithmetic */
    TRAIT_REPARSED = 1 << 5,  /* declared with a value that an array would take for (...) */
    TRAIT_IN_PATH = 1 << 6,   /* a path was resolved with its current value */
    TRAITS_OF_TEXT = TRAIT_ASSIGNED | TRAIT_TEXT
};

enum node_type {
    NODE_SEQUENCE, /* each child runs as its `connector` says */
    NODE_SUBSHELL, /* the same, where a `cd` has no effect outside */
    NODE_BRANCHES, /* any of the children may run, in order */
    NODE_LOOP,     /* the same, again and again */
    NODE_FUNCTION, /* words[0] names it */
    NODE_COMMAND,  /* its children, the substitutions and redirects, come first */
    NODE_READ,     /* a redirect from words[0] */
    NODE_WRITE,    /* a redirect to words[0] */
    NODE_VARIABLE  /* a loop or an expansion gives `traits` to the variable words[0] */
};

enum connector {
    CONNECTOR_ALWAYS,
    CONNECTOR_AND,
    CONNECTOR_OR
};

struct node {
    enum node_type type;
    enum connector connector;
    struct word *words;
    size_t count;
    size_t assignments; /* how many of a command's words are leading assignments */
    unsigned traits;
    bool redirected;
    bool starts_line; /* a newline that no command encloses comes before it */
    struct node *first;
    struct node *last;
    struct node *next;
    struct node *allocated_before;
    struct buffer storage; /* text that the children's sources point into */
};

struct script {
    struct node *root;
    struct node *newest;
    bool swaps_descriptors; /* standard output or error may come to be a file that was only read */
};

/* REMIT_DENIED for a line that is malformed or uncheckable. The caller always clears `out`. */
MUST_CHECK remit_status script_parse(const char *line, struct script *out, remit_error *err);
void script_clear(struct script *script);

/* How many bytes at the start of `text` are a variable's name. */
size_t shell_name_len(const char *text);

static inline bool span_holds_any(struct span span, const char *set)
{
    for (; *set != '\0'; set++)
        if (memchr(span.data, *set, span.len) != NULL)
            return true;
    return false;
}

static inline bool word_is(const struct word *word, const char *text)
{
    return !word->computed && string_equal(buffer_text(&word->text), text);
}

/* For a word of the form NAME=VALUE. */
static inline unsigned assignment_traits(const struct word *word)
{
    return (word->is_number ? TRAIT_ASSIGNED : TRAITS_OF_TEXT) | (word->is_array ? TRAIT_ARRAY : 0);
}

/* For "%.*s". */
#define WORD_SHOWN(word)                                                                           \
    (int)((word)->source.len < 100 ? (word)->source.len : 100), (word)->source.data

#endif
