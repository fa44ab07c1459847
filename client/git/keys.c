#include "git/keys.h"

bool git_key_is_include(const struct git_setting *setting)
{
    return string_equal(setting->name, "path") &&
           string_equal(setting->section, setting->subsection == NULL ? "include" : "includeif");
}

bool git_key_names_input(const struct git_setting *setting)
{
    static const char *const keys[][2] = {{"core", "excludesfile"}, {"core", "attributesfile"},
                                          {"core", "hookspath"},    {"commit", "template"},
                                          {"init", "templatedir"},  {"blame", "ignorerevsfile"},
                                          {"mailmap", "file"},      {"diff", "orderfile"}};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (git_setting_is(setting, keys[i][0], keys[i][1]))
            return true;
    return false;
}

/* Over HTTP a token is often given as the user's name. */
static bool has_login(const char *text)
{
    const char *scheme_end = text == NULL ? NULL : strstr(text, "://");
    if (scheme_end == NULL)
        return false;
    const char *authority = scheme_end + strlen("://");
    const size_t login_len = strcspn(authority, "@/ ");
    return authority[login_len] == '@' &&
           (string_starts(text, "http") || memchr(authority, ':', login_len) != NULL);
}

bool git_key_may_be_secret(const struct git_setting *setting)
{
    static const char *const endings[] = {"token",  "pass",        "password", "passwd",
                                          "secret", "extraheader", "apikey",   "api-key"};
    for (size_t i = 0; i < COUNT(endings) && !string_equal(setting->name, "askpass"); i++)
        if (string_ends(setting->name, endings[i]))
            return true;
    const bool is_inline_helper = string_equal(setting->section, "credential") &&
                                  setting->value != NULL &&
                                  strstr(setting->value, "password=") != NULL;
    return is_inline_helper || has_login(setting->subsection) || has_login(setting->value);
}
