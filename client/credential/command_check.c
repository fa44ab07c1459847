#include "credential/command_check.h"

#include "base/text.h"
#include "verify/registered.h"
#include "verify/state/home.h"

#include <limits.h>

#define WORD_ENDS TEXT_SPACE ";|&()<>=`'\""

/* The line may hold a secret, so no word of it is quoted. */
#define FAIL_WRITABLE(err, what)                                                                   \
    FAIL(err, REMIT_DENIED, "the grant may write " what ", and so could choose what runs outside")

/* Such as another user's, of which grant_may_write() cannot tell. */
static bool is_unsearchable(const char *directory)
{
    return access(directory, X_OK) != 0 && errno == EACCES;
}

remit_status credential_safe_search_path(const struct credential *credential,
                                         const remit_token *token, struct buffer *out,
                                         remit_error *err)
{
    for (struct span rest = span_of(credential->search_path), entry; rest.len > 0;) {
        span_split(&rest, ':', &entry);
        SCOPED_STRING directory = strndup(entry.data, entry.len);
        if (directory == NULL)
            return FAIL_MEMORY(err);
        if (!is_unsearchable(directory) && !grant_may_write(token, directory))
            buffer_printf(out, "%s%s", out->len > 0 ? ":" : "", directory);
    }
    TRY(buffer_check(out, err));
    return out->len > 0 ? REMIT_OK : FAIL_WRITABLE(err, "all of its command's PATH");
}

/* With an empty `name` it checks the directories themselves. */
static remit_status check_on_path(const char *search_path, struct span name,
                                  const remit_token *token, remit_error *err)
{
    for (struct span rest = span_of(search_path), directory; rest.len > 0;) {
        span_split(&rest, ':', &directory);
        SCOPED(buffer) path = {0};
        buffer_printf(&path, "%.*s/", (int)directory.len, directory.data);
        if (name.len > 0 && is_unsearchable(buffer_text(&path)))
            continue;
        buffer_add(&path, name.data, name.len);
        TRY(buffer_check(&path, err));
        if (grant_may_write(token, path.data))
            return FAIL_WRITABLE(err, "a directory or program on its command's PATH");
    }
    return REMIT_OK;
}

static remit_status check_word(const char *search_path, struct span word, const remit_token *token,
                               remit_error *err)
{
    if (memchr(word.data, '/', word.len) == NULL)
        return word.len <= NAME_MAX ? check_on_path(search_path, word, token, err) : REMIT_OK;
    SCOPED(buffer) typed = {0};
    SCOPED(buffer) path = {0};
    const bool is_in_home = span_skip(&word, "$HOME/") || span_skip(&word, "${HOME}/");
    buffer_printf(&typed, "%s%.*s", is_in_home ? "~/" : "", (int)word.len, word.data);
    TRY(buffer_check(&typed, err));
    if ((typed.data[0] != '/' && !string_starts(typed.data, "~/")) ||
        string_equal(typed.data, "/dev/null"))
        return REMIT_OK;
    TRY(home_expand_tilde(typed.data, &path, err));
    if (grant_may_write(token, path.data))
        return FAIL_WRITABLE(err, "a file that its command names");
    return REMIT_OK;
}

remit_status credential_check_command(const struct credential *credential, const remit_token *token,
                                      remit_error *err)
{
    if (!credential_has_command(credential))
        return REMIT_OK;
    TRY(check_on_path(credential->search_path, span_of(""), token, err));
    for (const char *rest = buffer_text(&credential->source); *rest != '\0';) {
        const struct span word = {rest, strcspn(rest, WORD_ENDS)};
        TRY(check_word(credential->search_path, word, token, err));
        rest += word.len + strspn(rest + word.len, WORD_ENDS);
    }
    return REMIT_OK;
}
