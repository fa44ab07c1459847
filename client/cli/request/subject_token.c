#include "cli/request/subject_token.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/output.h"
#include "policy/identity.h"
#include "verify/state/home.h"

#include <sys/stat.h>

const struct flag subject_token_flags[] = {
    {"subject-token-file", "FILE",
     .help = "the user's OpenID Connect token, if the policy requires proof"},
    {0},
};

static const char *find_file(const struct options *options)
{
    const char *typed = options_value(options, "subject-token-file");
    return typed != NULL ? typed : home_setting("REMIT_SUBJECT_TOKEN_FILE");
}

static remit_status read_token(const char *typed, char **out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    /* An error would quote it. */
    if (string_starts(typed, "eyJ") && access(typed, F_OK) != 0)
        return FAIL_INPUT(err, "give the name of a file, not the token itself");
    TRY(home_input_path(typed, &path, err));
    TRY(file_read(path.data, 2 * (size_t)SUBJECT_TOKEN_MAX, &text, err));
    TRY(text_refuse_utf16(buffer_span(&text), err));

    /* A mail program or a terminal may have wrapped it. */
    SCOPED(buffer) token = {0};
    struct span rest = text_trim(buffer_span(&text));
    span_skip(&rest, "Bearer ");
    for (size_t i = 0; i < rest.len; i++)
        if (rest.data[i] == '\0' || strchr(TEXT_SPACE, rest.data[i]) == NULL)
            buffer_add(&token, &rest.data[i], 1);
    TRY(buffer_check(&token, err));
    if (token.len == 0 || strspn(token.data, TEXT_ALNUM "-_.") != token.len)
        return FAIL_INPUT(err, "%.512s: expected only the token, three parts joined by dots",
                          path.data);
    return buffer_take(&token, out, err);
}

remit_status subject_token_use(const struct options *options, remit_service *service, char **out,
                               remit_error *err)
{
    SCOPED_STRING token = NULL;
    if (find_file(options) == NULL)
        return REMIT_OK;
    TRY_AT(read_token(find_file(options), &token, err), err, "%s",
           options_has(options, "subject-token-file") ? "--subject-token-file"
                                                      : "REMIT_SUBJECT_TOKEN_FILE");
    TRY(remit_service_set_subject_token(service, token, err));
    return out != NULL ? string_copy(token, out, err) : REMIT_OK;
}

void subject_token_refresh(const struct options *options, remit_service *service)
{
    const char *file = find_file(options);
    struct stat status;
    remit_error error;
    if (file == NULL || string_equal(file, "-") || string_starts(file, "/dev/") ||
        stat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    if (subject_token_use(options, service, NULL, &error) != REMIT_OK)
        output_warning("%s", error.message);
}
