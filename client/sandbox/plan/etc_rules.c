/* Which names in /etc are kept from a sandbox. docs/toolchains.md lists the same. */
#include "sandbox/plan/baseline_parts.h"

#include "base/file.h"
#include "base/password.h"
#include "base/tree.h"
#include "scope/guarded.h"

#include <fcntl.h>

enum {
    CHECKED_FILE_MAX = 1024 * 1024
};

/* Each list is of names with spaces between. A last `*` takes in the backups that editors leave. */
static const struct directory_rules {
    const char *path;
    const char *hidden;
    const char *checked;
} table[] = {
    {ETC,
     "shadow* shadow- gshadow* gshadow- environment* environment.d pip.conf* npmrc* yarnrc* gemrc* "
     "condarc* conda netrc* git-credentials* .git remit* secrets credstore* kubernetes rancher "
     "docker containerd cloud NetworkManager netplan wpa_supplicant ppp msmtprc* ssmtp crontab* "
     "cron.d",
     "gitconfig* wgetrc* curlrc* fstab* profile profile.d bashrc bash.bashrc "
     "default skel yum.conf* yum.repos.d pacman.conf* pacman.d ldap.conf* nslcd.conf* odbc.ini* "
     "my.cnf* mavenrc*"},
    {ETC "/apk", "", "repositories* repositories.d"},
    {ETC "/apt", "auth.conf* auth.conf.d apt.conf* apt.conf.d", "sources.list* sources.list.d"},
    {ETC "/dnf", "vars", "dnf.conf*"},
    {ETC "/gradle", "", "gradle.properties* init.d"},
    {ETC "/ldap", "", "ldap.conf*"},
    {ETC "/maven", "settings-security.xml*", "settings.xml*"},
    {ETC "/mysql", "", "my.cnf* debian.cnf* conf.d"},
    {ETC "/openldap", "", "ldap.conf*"},
    /* ssh refuses an included file whose owner it does not know, and a copy is the user's own. */
    {ETC "/ssh", "", "ssh_config.d"},
    {ETC "/ssl", "private", ""},
    {ETC "/sysconfig", "proxy*", ""},
    {ETC "/systemd", "system system.conf.d network", "system.conf*"},
    {ETC "/uv", "uv.toml*", ""},
    {ETC "/xdg", "pip uv", ""},
    {ETC "/yum", "vars", "yum.conf*"},
    {ETC "/zypp", "credentials.d", "repos.d services.d"},
};

bool mode_is_public(mode_t mode)
{
    const mode_t needed = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode)) && (mode & needed) == needed;
}

/* Copies `path` up to the end of its next name after `len`, and gives that length; or 0. */
static size_t next_prefix(const char *path, size_t len, char prefix[PATH_MAX])
{
    if (path[len] == '\0')
        return 0;
    len += 1 + strcspn(path + len + 1, "/");
    if (len >= PATH_MAX)
        return 0;
    memcpy(prefix, path, len);
    prefix[len] = '\0';
    return len;
}

bool path_is_public(const char *path)
{
    char prefix[PATH_MAX];
    struct stat info;
    for (size_t len = 0; (len = next_prefix(path, len, prefix)) != 0;) {
        if (lstat(prefix, &info) != 0 || !mode_is_public(info.st_mode))
            return false;
        if (path[len] == '\0')
            return true;
        if (!S_ISDIR(info.st_mode))
            return false;
    }
    return false;
}

static bool is_listed(const char *list, const char *name)
{
    for (struct span rest = span_of(list), glob; rest.len > 0;) {
        span_split(&rest, ' ', &glob);
        if (glob.data[0] == name[0] && pattern_name_matches(glob, span_of(name)))
            return true;
    }
    return false;
}

static enum etc_rule rule_of_name(const struct directory_rules *rules, const char *name)
{
    if (is_listed(rules->hidden, name) || string_ends(name, "_key"))
        return ETC_HIDDEN;
    /* Each guarded name that may lie anywhere starts with a dot, and a copy leaves it out. */
    return is_listed(rules->checked, name) || guarded_may_start_at(name) ? ETC_CHECKED : ETC_SHOWN;
}

static enum etc_rule rule_of_path(const char *path)
{
    enum etc_rule strictest = ETC_SHOWN;
    for (size_t i = 0; i < COUNT(table); i++) {
        char prefix[PATH_MAX];
        if (!path_is_within(path, table[i].path) ||
            next_prefix(path, strlen(table[i].path), prefix) == 0)
            continue;
        const enum etc_rule rule = rule_of_name(&table[i], path_base(prefix));
        if (rule > strictest)
            strictest = rule;
    }
    return strictest;
}

bool etc_read_checked(int fd, const char *path, struct buffer *out)
{
    if (file_read_fd(fd, CHECKED_FILE_MAX, out, NULL) != REMIT_OK)
        return false;
    /* Debian's Maven does not start without its settings, whose comments give sample passwords. */
    if (string_equal(path_base(path), "settings.xml")) {
        password_cut_parts(out, "<!--", "-->");
        password_cut_parts(out, "<server>", "</server>");
        password_cut_parts(out, "<proxy>", "</proxy>");
        if (password_may_be_in(buffer_span(out))) {
            buffer_truncate(out, 0);
            buffer_add_string(out, "<settings/>\n");
        }
    }
    return !out->failed && !password_may_be_in(buffer_span(out));
}

bool etc_shows(const char *path)
{
    const enum etc_rule rule = rule_of_path(path);
    if (rule == ETC_HIDDEN || !path_is_public(path))
        return false;
    struct stat info;
    if (rule == ETC_SHOWN || (lstat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return true;
    SCOPED_FD fd = tree_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    SCOPED(buffer) shown = {0};
    return fstat(fd, &info) == 0 && etc_read_checked(fd, path, &shown) &&
           shown.len == (size_t)info.st_size;
}

static remit_status set_rule(json_t *rules, const char *path, enum etc_rule rule, remit_error *err)
{
    if (!path_is_within(path, ETC) || string_equal(path, ETC) ||
        json_integer_value(json_object_get(rules, path)) >= rule)
        return REMIT_OK;
    return json_object_set_new_nocheck(rules, path, json_integer(rule)) == 0 ? REMIT_OK
                                                                             : FAIL_MEMORY(err);
}

/* What a link leads to gets the link's rule too. */
static remit_status add_rule(json_t *rules, const char *directory, struct span name, bool is_link,
                             enum etc_rule rule, remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(resolved_path) target = {0};
    buffer_add_string(&path, directory);
    buffer_add_byte(&path, '/');
    buffer_add(&path, name.data, name.len);
    TRY(buffer_check(&path, err));
    if (is_link) {
        TRY(path_resolve_if_any(path.data, &target, err));
        TRY(set_rule(rules, target.path, rule, err));
    }
    return set_rule(rules, path.data, rule, err);
}

/* The host may make one of these during the run. */
static remit_status add_usual_names(json_t *rules, const char *directory, const char *list,
                                    enum etc_rule rule, remit_error *err)
{
    for (struct span rest = span_of(list), name; rest.len > 0;) {
        span_split(&rest, ' ', &name);
        name.len -= name.data[name.len - 1] == '*';
        TRY(add_rule(rules, directory, name, false, rule, err));
    }
    return REMIT_OK;
}

static remit_status add_directory(json_t *rules, const struct directory_rules *row,
                                  remit_error *err)
{
    SCOPED(resolved_path) real = {0};
    SCOPED(listing) listing = {0};
    const remit_status found = path_resolve(row->path, 0, &real, err);
    if (found == REMIT_NO_MEMORY || (found != REMIT_OK && string_equal(row->path, ETC)))
        return found;
    if (found != REMIT_OK)
        return set_rule(rules, row->path, ETC_HIDDEN, err);
    if (real.type != S_IFDIR || !path_is_within(real.path, ETC))
        return set_rule(rules, real.path, ETC_CHECKED, err);
    /* No rule can hide /etc itself, so its names are judged whatever its mode. */
    if (!string_equal(real.path, ETC) && !path_is_public(real.path))
        return set_rule(rules, real.path, ETC_HIDDEN, err);
    if (!listing_open(&listing, AT_FDCWD, real.path))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot list %.512s", real.path);

    TRY(add_usual_names(rules, real.path, row->hidden, ETC_HIDDEN, err));
    TRY(add_usual_names(rules, real.path, row->checked, ETC_CHECKED, err));
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        const enum etc_rule rule = rule_of_name(row, entry->d_name);
        if (rule != ETC_SHOWN)
            TRY(add_rule(rules, real.path, span_of(entry->d_name),
                         listing_type(&listing, entry) == S_IFLNK, rule, err));
    }
    return errno == 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot list %.512s", real.path);
}

remit_status etc_find_rules(json_t *rules, remit_error *err)
{
    for (size_t i = 0; i < COUNT(table); i++)
        TRY(add_directory(rules, &table[i], err));
    return REMIT_OK;
}
