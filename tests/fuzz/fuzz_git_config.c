/* The parser of git's settings, against `git config --list` on every input. */
#include "fuzz.h"

#include "base/file.h"
#include "git/config.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

/* False if git refuses the text. */
static bool list_with_git(struct span text, struct buffer *out)
{
    SCOPED_STRING path = expand(span_of("$W/settings"));
    char *const argv[] = {"/usr/bin/git", "config", "--list", "-z", "--file", path, NULL};
    char *const environment[] = {"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=/dev/null", NULL};
    put_file("settings", text);
    int ends[2];
    int status = 0;
    pid_t child = 0;
    posix_spawn_file_actions_t actions;
    REQUIRE(pipe2(ends, O_CLOEXEC) == 0 && posix_spawn_file_actions_init(&actions) == 0);
    REQUIRE(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0);
    REQUIRE(posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ==
            0);
    REQUIRE(posix_spawn(&child, argv[0], &actions, NULL, argv, environment) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    OK(file_read_fd(ends[0], SIZE_MAX / 2, out, &error));
    close(ends[0]);
    while (waitpid(child, &status, 0) < 0)
        REQUIRE(errno == EINTR);
    REQUIRE(WIFEXITED(status));
    return WEXITSTATUS(status) == 0;
}

struct comparison {
    struct span listed;  /* what git printed and is not yet matched */
    struct buffer *copy; /* the settings, written out again; or NULL */
    bool has_bare_tab;
};

static void require_same_value(struct span listed, const struct git_setting *setting)
{
    REQUIRE(listed.len == strlen(setting->value));
    for (size_t i = 0; i < listed.len; i++)
        REQUIRE(listed.data[i] == setting->value[i] ||
                (setting->has_bare_tab && setting->value[i] == '\t' && listed.data[i] == ' '));
}

static remit_status compare(const struct git_setting *setting, void *context, remit_error *err)
{
    (void)err;
    struct comparison *comparison = context;
    struct span listed;
    REQUIRE(span_split(&comparison->listed, '\0', &listed));
    if (setting->section[0] != '\0' || setting->subsection != NULL)
        REQUIRE(span_skip(&listed, setting->section) && span_skip(&listed, "."));
    if (setting->subsection != NULL)
        REQUIRE(span_skip(&listed, setting->subsection) && span_skip(&listed, "."));
    REQUIRE(strchr(setting->section, '.') == NULL && span_skip(&listed, setting->name));
    REQUIRE(setting->value == NULL ? listed.len == 0 : span_skip(&listed, "\n"));
    if (setting->value != NULL)
        require_same_value(listed, setting);
    comparison->has_bare_tab |= setting->has_bare_tab;
    if (comparison->copy != NULL)
        git_config_add(comparison->copy, setting);
    return REMIT_OK;
}

static remit_status accept_any(const struct git_setting *setting, void *context, remit_error *err)
{
    (void)setting, (void)context, (void)err;
    return REMIT_OK;
}

/* The parser is stricter than git only about a NUL, or a carriage return without its newline. */
static bool may_be_misread(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] == '\0' ||
            (text.data[i] == '\r' && i + 1 < text.len && text.data[i + 1] != '\n'))
            return true;
    return false;
}

void fuzz_one(struct span input)
{
    SCOPED(buffer) listed = {0};
    SCOPED(buffer) copy = {0};
    if (!passes(git_config_parse(input, accept_any, NULL, &error))) {
        REQUIRE(may_be_misread(input) || !list_with_git(input, &listed));
        return;
    }
    REQUIRE(list_with_git(input, &listed));
    struct comparison original = {buffer_span(&listed), &copy};
    OK(git_config_parse(input, compare, &original, &error));
    REQUIRE(original.listed.len == 0);
    if (original.has_bare_tab || copy.len > GIT_CONFIG_SIZE_MAX)
        return;
    struct comparison again = {buffer_span(&listed)};
    OK(git_config_parse(buffer_span(&copy), compare, &again, &error));
    REQUIRE(again.listed.len == 0);
}
