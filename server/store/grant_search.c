#include "store/grant_search.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/log_table.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <strings.h>
#include <wctype.h>

#define GRANT_TEXT                                                                                 \
    "id || ' ' || coalesce(user_name, '') || ' ' || coalesce(task, '') || ' ' || request"

enum {
    WORDS_MAX = 16,  /* the last takes the rest of the text */
    LETTERS_MAX = 12 /* SQLite's parser allows few nested calls; further letters match any */
};

/* SQL's lower() knows only ASCII, so each other letter of a word is lowered with replace(). */
struct word {
    struct buffer pattern;
    wint_t upper[LETTERS_MAX];
    wint_t lower[LETTERS_MAX];
    size_t letters;
};

static void word_clear(struct word *word)
{
    buffer_clear(&word->pattern);
}

/* Returns what stands for the letter in the pattern. */
static wint_t fold_letter(struct word *word, wint_t point, locale_t locale)
{
    if (point < 0x80)
        return (wint_t)tolower((int)point);
    if (locale == NULL || towupper_l(point, locale) == towlower_l(point, locale))
        return point;
    const wint_t upper = towupper_l(point, locale);
    const wint_t lower = towlower_l(point, locale);
    for (size_t i = 0; i < word->letters; i++)
        if (word->lower[i] == lower)
            return lower;
    if (word->letters == LETTERS_MAX)
        return '_';
    word->upper[word->letters] = upper;
    word->lower[word->letters++] = lower;
    return lower;
}

static void word_read(struct word *word, struct span text, locale_t locale)
{
    buffer_add_byte(&word->pattern, '%');
    for (int32_t point = 0; text.len > 0 && (point = text_next(&text)) >= 0;) {
        if (point == '%' || point == '_' || point == '!')
            buffer_add_byte(&word->pattern, '!');
        text_add_point(&word->pattern, (int32_t)fold_letter(word, (wint_t)point, locale));
    }
    buffer_add_byte(&word->pattern, '%');
}

static json_t *make_letter(wint_t point)
{
    SCOPED(buffer) text = {0};
    text_add_point(&text, (int32_t)point);
    return text.failed ? NULL : json_string(text.data);
}

static void add_match(struct query *query, const char *column, const struct word *word)
{
    for (size_t i = 0; i < word->letters; i++)
        buffer_add_string(&query->text, "replace(");
    buffer_printf(&query->text, "lower(%s)", column);
    for (size_t i = 0; i < word->letters; i++) {
        query_add(query, ", ?", make_letter(word->upper[i]));
        query_add(query, ", ?)", make_letter(word->lower[i]));
    }
    query_add(query, " LIKE ? ESCAPE '!'",
              word->pattern.failed ? NULL : json_string(word->pattern.data));
}

/* The start, in UTC, of "2026-01-31", "today" or "yesterday", in any letter case. */
static bool day_parse(struct span text, int64_t now, int64_t *out)
{
    static const char *const names[] = {"today", "yesterday"};
    for (size_t ago = 0; ago < COUNT(names); ago++) {
        if (text.len == strlen(names[ago]) && strncasecmp(text.data, names[ago], text.len) == 0) {
            *out = (now / DAY - (int64_t)ago) * DAY;
            return true;
        }
    }
    if (text.len != strlen("2026-01-31"))
        return false;
    char start[TIME_TEXT_SIZE];
    (void)snprintf(start, sizeof start, "%.10sT00:00:00Z", text.data);
    return time_parse(start, out, NULL) == REMIT_OK;
}

static void add_word(struct query *query, struct span text, int64_t now, locale_t locale)
{
    SCOPED(word) word = {0};
    int64_t day = 0;
    word_read(&word, text, locale);
    buffer_add_string(&query->text, " AND (");
    add_match(query, GRANT_TEXT, &word);
    buffer_add_string(&query->text,
                      " OR id IN (SELECT grant_id FROM (" LOG_HOP_AGENTS ") hops WHERE ");
    add_match(query, "agent", &word);
    buffer_add_byte(&query->text, ')');
    if (day_parse(text, now, &day)) {
        query_add(query, " OR (created_at < ?", json_integer(day + DAY));
        query_add(query, " AND coalesce(expires_at, created_at) >= ?)", json_integer(day));
    }
    buffer_add_byte(&query->text, ')');
}

/* Pasted text may bring any kind of space along, or a character that draws as nothing. */
static bool take_separator(struct span *text)
{
    struct span rest = *text;
    const int32_t point = text_next(&rest);
    if (!text_is_space(point) &&
        text_find_invisible((struct span){text->data, text->len - rest.len}, "") <= 0)
        return false;
    *text = rest;
    return true;
}

void grant_search_add(struct query *query, const char *text, int64_t now)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    struct span rest = text_trim(span_of(text));
    for (size_t words = 0; rest.len > 0;) {
        if (take_separator(&rest))
            continue;
        struct span word = {rest.data, 0};
        const bool is_last = ++words == WORDS_MAX;
        while (rest.len > 0 && (is_last || !take_separator(&rest))) {
            (void)text_next(&rest);
            word.len = (size_t)(rest.data - word.data);
        }
        add_word(query, word, now, locale);
    }
    if (locale != NULL)
        freelocale(locale);
}
