/* Untrusted text: validating it, and making it safe to show. Nothing here depends on the locale. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"

#define TEXT_DIGITS "0123456789"
#define TEXT_LOWER "abcdefghijklmnopqrstuvwxyz"
#define TEXT_ALNUM TEXT_DIGITS TEXT_LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TEXT_HEX TEXT_DIGITS "abcdef"
#define TEXT_SPACE " \t\r\n\f\v"
#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Takes one code point off the front. For invalid UTF-8 it takes one byte and returns -1. */
int32_t text_next(struct span *text);

/* Adds a code point as UTF-8. */
void text_add_point(struct buffer *out, int32_t point);

/* Valid UTF-8 without NUL. */
bool text_is_utf8(struct span text);

/* Valid UTF-8 that a terminal shows as it is: no control, invisible or direction characters. */
bool text_is_printable(const char *text);

/*
 * The first character that is invisible or looks like a plain space, or 0. Characters in `allowed`
 * are accepted inside the text, as are the joiners that some scripts and emoji need.
 */
int32_t text_find_invisible(struct span text, const char *allowed);

/* Not empty, and made only of `alphabet`. */
bool text_is_made_of(const char *text, const char *alphabet);

/* White space, Unicode's included, as other programs trim and split on it. */
bool text_is_space(int32_t point);

/* Adds `text` with each %XX decoded. False if one is malformed or NUL, or memory ran out. */
MUST_CHECK bool text_decode_percent(const char *text, struct buffer *out);

/* The same, but a malformed escape is kept as it is and %00 is decoded. False if either occurred.
 */
bool text_decode_percent_lenient(struct span text, struct buffer *out);

/*
 * Refuses text that starts with a UTF-16 byte-order mark, which would give confusing errors later.
 */
MUST_CHECK remit_status text_refuse_utf16(struct span text, remit_error *err);

/* Drops white space and byte-order marks from both ends. */
struct span text_trim(struct span text);

/* Reads decimal digits, and nothing else, as a number no greater than `max`. */
MUST_CHECK bool text_to_number(struct span text, int64_t max, int64_t *out);

/* Writes unprintable characters as \uXXXX and invalid bytes as \xXX. JSON stays valid JSON. */
void text_escape(struct buffer *out, const char *text);
void text_escape_into(char *out, size_t size, const char *text);

/* Adds `word` so that a shell would read it back as one word. */
void text_quote(struct buffer *out, const char *word);

/* Cuts what was added after `start` to `limit` bytes, and marks the cut. */
void text_clip(struct buffer *text, size_t start, size_t limit);

#endif
