#include "base/file.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/request/remote.h"
#include "service/login.h"
#include "service/sync.h"
#include "verify/state/key_set.h"

#include <grp.h>
#include <sys/stat.h>

static const struct flag flags[] = {
    {"url", "URL", .help = "the service (default REMIT_URL, else the login's)"},
    {"key-file", "FILE",
     .help = "a verifier's key or JWT (default REMIT_KEY_FILE, else the login)"},
    {"ca-file", "FILE", .help = "trust only these authorities (default REMIT_CA_FILE)"},
    {"allow-plain-http", .help = "accept an http:// URL beyond loopback"},
    {"group", "NAME", .help = "let this group's members verify tokens and leave receipts"},
    {"force", .help = "trust this service afresh, though the home was enrolled before"},
    {0},
};

/* What is made inside takes the group, and the permissions, of its directory. */
static const struct {
    const char *name;
    mode_t shared_mode;
} directories[] = {{".", 0710},
                   {HOME_VERIFIER, S_ISGID | 0750},
                   {HOME_RECEIPTS, S_ISGID | 0770},
                   {HOME_USES, S_ISGID | 0770},
                   {"tokens", S_ISGID | S_ISVTX | 0770},
                   {HOME_SCRATCH, S_ISGID | S_ISVTX | 0770},
                   {HOME_JOURNALS, S_ISGID | S_ISVTX | 0770}};

static remit_status share(const char *path, const struct group *group, mode_t mode,
                          remit_error *err)
{
    if (group != NULL && (chown(path, (uid_t)-1, group->gr_gid) != 0 || chmod(path, mode) != 0))
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot give %.512s to the group %s", path,
                          group->gr_name);
    return REMIT_OK;
}

static remit_status make_home(const char *home, const struct group *group, remit_error *err)
{
    static const char *const files[] = {HOME_KEY_SET, HOME_REVOCATIONS};
    /* A parent that was made here would be private, and shut the group out. */
    if (group != NULL && mkdir(home, 0700) != 0 && errno != EEXIST)
        return FAIL_ERRNO(err, REMIT_SETUP,
                          "cannot create %.512s, whose parent must exist and let the group in",
                          home);
    for (size_t i = 0; i < COUNT(directories); i++) {
        SCOPED_STRING path = NULL;
        TRY(home_path(home, directories[i].name, &path, err));
        TRY(file_make_directories(path, err));
        TRY(share(path, group, directories[i].shared_mode, err));
    }
    for (size_t i = 0; i < COUNT(files); i++) {
        SCOPED_STRING path = NULL;
        TRY(home_path(home, files[i], &path, err));
        if (!file_is_absent(path))
            TRY(share(path, group, 0640, err));
    }
    return REMIT_OK;
}

static remit_status check_role(const json_t *caller, remit_error *err)
{
    if (!string_equal(document_text(caller, "role"), "verifier"))
        return FAIL(err, REMIT_DENIED,
                    "that key has the role %s; make one with remit client add NAME --role verifier",
                    document_text(caller, "role"));
    return REMIT_OK;
}

static remit_status report(const struct options *options, const char *home, remit_error *err)
{
    SCOPED(key_set) keys = {0};
    TRY(key_set_load(home, &keys, err));
    json_auto_t *result = json_pack("{s:s,s:s}", "audience", keys.audience, "service_key",
                                    keys.service_keys.keys[0].id);
    if (options_has(options, "json"))
        return output_json(result, err);
    TRY(output_line(err, "enrolled for the audience %s, with the service key %s", keys.audience,
                    keys.service_keys.keys[0].id));
    return output_line(err, "Keep remit sync running on this host.");
}

static const char *flag_or_variable(const struct options *options, const char *flag,
                                    const char *variable)
{
    const char *value = options_value(options, flag);
    return value != NULL ? value : home_setting(variable);
}

static remit_status enroll_main(const struct options *options, remit_error *err)
{
    const char *url = flag_or_variable(options, "url", "REMIT_URL");
    const char *key_file = flag_or_variable(options, "key-file", "REMIT_KEY_FILE");
    const char *group_name = options_value(options, "group");
    const struct group *group = group_name != NULL ? getgrnam(group_name) : NULL;
    if (group_name != NULL && group == NULL)
        return FAIL_INPUT(err, "there is no group \"%.100s\"", group_name);

    SCOPED_STRING home = NULL;
    SCOPED_STRING master = NULL;
    SCOPED_STRING keys = NULL;
    TRY(home_find(options_value(options, "home"), &home, err));
    if ((url == NULL || key_file == NULL) && !login_exists(home))
        return FAIL_INPUT(err, "--url and --key-file are required, unless you ran remit login");
    TRY(home_path(home, HOME_MASTER, &master, err));
    TRY(home_path(home, HOME_KEY_SET, &keys, err));
    if (!file_is_absent(master))
        return FAIL(
            err, REMIT_SETUP,
            "%.512s is a service's own home, which needs no enrolling; name another with --home",
            home);

    SCOPED(remote) remote = {0};
    const struct service_settings settings = {url, key_file, options_value(options, "ca-file"),
                                              options_has(options, "allow-plain-http")};
    json_auto_t *caller = NULL;
    TRY(service_connect_to_enroll(home, &settings, &remote.service, err));
    TRY(service_get(remote.service, "/v1/whoami", NULL, &caller, err));
    TRY(check_role(caller, err));
    TRY(make_home(home, group, err));
    bool is_first = file_is_absent(keys) || options_has(options, "force");
    TRY_AT(sync_feed(remote.service, home, is_first ? FEED_INITIAL : FEED_UPDATE, false, err), err,
           "%s",
           is_first ? "cannot enrol"
                    : "this home is enrolled already, and only --force starts afresh");
    TRY(service_save(remote.service, document_text(caller, "name"), home, err));
    return report(options, home, err);
}

const struct command enroll_command = {
    .name = "enroll",
    .usage = "[--url URL] [--key-file FILE] [OPTIONS]",
    .about =
        "Makes this home a tool host: it fetches its audience's keys and revocations, and keeps\n"
        "the address, the key and the CA file for remit sync. A JWT stays in its own file.",
    .example = "remit enroll --url https://remit.example.com --key-file build-1.key",
    .flags = {flags},
    .run = enroll_main,
};
