#include "scope/guarded.h"

#include <arpa/inet.h>

enum guard {
    GIT = 1,       /* git runs or obeys what is written there */
    SETTINGS = 2,  /* so does an editor or a harness */
    CREDENTIAL = 4 /* guarded for reading and for writing */
};

struct guarded {
    enum guard guard;
    const char *pattern;
};

/* Each starts with a hidden name that has no wildcard. */
static const struct guarded hidden[] = {
    {GIT, "**/.git/hooks"},
    {GIT, "**/.git/config"},
    {GIT, "**/.git/config.worktree"},
    {GIT, "**/.git/commondir"},
    {GIT, "**/.git/worktrees/*/config.worktree"},
    {GIT, "**/.git/worktrees/*/commondir"},
    {GIT, "**/.git/modules/*/**/hooks"},
    {GIT, "**/.git/modules/*/**/config"},
    {GIT, "**/.git/modules/*/**/config.worktree"},
    {GIT, "**/.git/modules/*/**/commondir"},

    {SETTINGS, "**/.gitconfig"},
    {SETTINGS, "**/.config/git/config"},
    {SETTINGS, "**/.claude/settings.json"},
    {SETTINGS, "**/.claude/settings.local.json"},
    {SETTINGS, "**/.claude/hooks"},
    {SETTINGS, "**/.claude/agents"},
    {SETTINGS, "**/.claude/commands"},
    {SETTINGS, "**/.claude/skills"},
    {SETTINGS, "**/.claude.json"},
    {SETTINGS, "**/.mcp.json"},
    {SETTINGS, "**/.codex/config.toml"},
    {SETTINGS, "**/.codex/hooks.json"},
    {SETTINGS, "**/.codex/rules"},
    {SETTINGS, "**/.codex/environments"},
    {SETTINGS, "**/.gemini/settings.json"},
    {SETTINGS, "**/.gemini/extensions"},
    {SETTINGS, "**/.gemini/.env"},
    {SETTINGS, "**/.geminiignore"},
    {SETTINGS, "**/.gemini/commands"},
    {SETTINGS, "**/.gemini/hooks"},
    {SETTINGS, "**/.vscode/tasks.json"},
    {SETTINGS, "**/.vscode/settings.json"},
    {SETTINGS, "**/.vscode/launch.json"},
    {SETTINGS, "**/.vscode/mcp.json"},
    {SETTINGS, "**/.vscode/extensions"},
    {SETTINGS, "**/.github/hooks"},
    {SETTINGS, "**/.github/mcp.json"},
    {SETTINGS, "**/.devcontainer.json"},
    {SETTINGS, "**/.devcontainer/devcontainer.json"},
    {SETTINGS, "**/.devcontainer/*/devcontainer.json"},
    {SETTINGS, "**/.cursor/hooks.json"},
    {SETTINGS, "**/.cursor/hooks"},
    {SETTINGS, "**/.cursor/mcp.json"},
    {SETTINGS, "**/.cursor/cli.json"},
    {SETTINGS, "**/.cursor/environment.json"},
    {SETTINGS, "**/.cursor/worktrees.json"},
    {SETTINGS, "**/.opencode/plugin*"},
    {SETTINGS, "**/.opencode/tool*"},
    {SETTINGS, "**/.opencode/agent*"},
    {SETTINGS, "**/.opencode/command*"},
    {SETTINGS, "**/.opencode/package.json"},
    {SETTINGS, "**/.opencode/node_modules"},
    {SETTINGS, "**/.config/opencode"},
    {SETTINGS, "**/.zed/settings.json"},
    {SETTINGS, "**/.zed/tasks.json"},
    {SETTINGS, "**/.zed/debug.json"},
    {SETTINGS, "**/.idea"},
    {SETTINGS, "**/.run/*.run.xml"},
    {SETTINGS, "**/.junie/mcp"},
    {SETTINGS, "**/.windsurf/hooks.json"},
    {SETTINGS, "**/.devin/hooks*.json"},
    {SETTINGS, "**/.kiro/hooks"},
    {SETTINGS, "**/.kiro/agents"},
    {SETTINGS, "**/.kiro/settings"},
    {SETTINGS, "**/.roo/mcp.json"},
    {SETTINGS, "**/.helix/config.toml"},
    {SETTINGS, "**/.helix/languages.toml"},

    {CREDENTIAL, "**/.ssh"},
    {CREDENTIAL, "**/.aws"},
    {CREDENTIAL, "**/.gnupg"},
    {CREDENTIAL, "**/.azure"},
    {CREDENTIAL, "**/.kube"},
    {CREDENTIAL, "**/.docker/config.json"},
    {CREDENTIAL, "**/.config/gcloud"},
    {CREDENTIAL, "**/.config/gh"},
    {CREDENTIAL, "**/.config/git/credentials"},
    {CREDENTIAL, "**/.git-credentials"},
    {CREDENTIAL, "**/.netrc"},
    {CREDENTIAL, "**/.pgpass"},
    {CREDENTIAL, "**/.pypirc"},
    {CREDENTIAL, "**/.cargo/credentials"},
    {CREDENTIAL, "**/.cargo/credentials.toml"},
    {CREDENTIAL, "**/.password-store"},
    {CREDENTIAL, "**/.local/share/keyrings"},
    {CREDENTIAL, "**/.vault-token"},
    {CREDENTIAL, "**/.terraform.d/credentials.tfrc.json"},
    {CREDENTIAL, "**/.claude/.credentials.json"},
    {CREDENTIAL, "**/.codex/auth.json"},
    {CREDENTIAL, "**/.gemini/oauth_creds.json"},
};

/* Settings with a visible name, which may start with a wildcard. */
static const char *const visible[] = {"**/opencode.json", "**/opencode.jsonc",
                                      "**/*.code-workspace"};

/* Credentials in one place. A project's own .npmrc is ordinary configuration. */
static const char *const absolute[] = {
    "/home/*/.npmrc",     "/root/.npmrc",     "/etc/shadow*",
    "/etc/gshadow*",      "/etc/ssl/private", "/etc/ssh/ssh_host_*_key",
    "/proc/*/environ",    "/proc/*/mem",      "/proc/*/task/*/environ",
    "/proc/*/task/*/mem", "/proc/kcore",
};

static const char *const local_names[] = {"localhost", "localhost.localdomain", "ip6-localhost",
                                          "ip6-loopback"};

static const struct {
    const char *address;
    unsigned prefix_bits;
} local_nets[] = {
    {"0.0.0.0", 8},      {"10.0.0.0", 8},    {"100.64.0.0", 10},  {"127.0.0.0", 8},
    {"169.254.0.0", 16}, {"172.16.0.0", 12}, {"192.168.0.0", 16}, {"::", 96},
    {"64:ff9b:1::", 48}, {"fc00::", 7},      {"fe80::", 9},
};

enum {
    PREFIX_LEN = sizeof PATTERN_PREFIX - 1
};

/* Do they agree until a wildcard, or until either ends with a whole name? */
static bool may_match(const char *pattern, const char *path)
{
    while (*pattern == *path && *path != '\0' && *pattern != '*')
        pattern++, path++;
    return *pattern == '*' ||
           ((*pattern == '\0' || *pattern == '/') && (*path == '\0' || *path == '/'));
}

struct matches {
    struct match deepest;
    const char *start; /* the slash before the outermost name that matched, wholly or in part */
};

static void add_match(struct matches *all, const char *pattern, const char *start)
{
    const struct match match = pattern_match(pattern, start);
    all->deepest.found |= match.found;
    all->deepest.partial |= match.partial;
    if (match.found && match.tail < all->deepest.tail)
        all->deepest.tail = match.tail;
    if ((match.found || match.partial) && (all->start == NULL || start < all->start))
        all->start = start;
}

static void match_visible(struct matches *all, const char *path)
{
    for (size_t i = 0; i < COUNT(visible); i++) {
        const char *name = visible[i] + PREFIX_LEN;
        const char *found = strstr(path, name + (name[0] == '*'));
        while (found != NULL && found > path && *found != '/')
            found--;
        if (found != NULL)
            add_match(all, visible[i], found);
    }
}

/* This runs for every change in a sandbox, so a pattern is tried only where its text appears. */
static struct matches match_guards(const char *path, unsigned guards)
{
    struct matches all = {.deepest.tail = SIZE_MAX};
    for (const char *at = path; (at = strstr(at, "/.")) != NULL; at++)
        for (size_t i = 0; i < COUNT(hidden); i++) {
            const char *names = hidden[i].pattern + PREFIX_LEN;
            if (names[1] == at[2] && (hidden[i].guard & guards) != 0 && may_match(names, at + 1))
                add_match(&all, hidden[i].pattern, at);
        }
    if ((guards & SETTINGS) != 0)
        match_visible(&all, path);
    for (size_t i = 0; (guards & CREDENTIAL) != 0 && i < COUNT(absolute); i++)
        if (string_equal(path, "/") || may_match(absolute[i], path))
            add_match(&all, absolute[i], path);
    return all;
}

struct match guarded_path_match(const char *path, bool writing)
{
    return match_guards(path, writing ? GIT | SETTINGS | CREDENTIAL : CREDENTIAL).deepest;
}

struct match guarded_settings_match(const char *path, size_t *project_len)
{
    const struct matches all = match_guards(path, SETTINGS);
    *project_len = all.start == NULL ? 0 : (size_t)(all.start - path);
    return all.deepest;
}

bool guarded_may_start_at(const char *name)
{
    for (size_t i = 0; name[0] == '.' && i < COUNT(hidden); i++)
        if (may_match(hidden[i].pattern + PREFIX_LEN, name))
            return true;
    for (size_t i = 0; i < COUNT(visible); i++) {
        const char *glob = visible[i] + PREFIX_LEN;
        if (glob[0] == '*' ? string_ends(name, glob + 1) : string_equal(name, glob))
            return true;
    }
    return false;
}

bool guarded_runs_later(const char *path)
{
    return match_guards(path, GIT | SETTINGS).deepest.found;
}

static bool is_local_address(int family, const unsigned char *address)
{
    for (size_t i = 0; i < COUNT(local_nets); i++) {
        unsigned char block[sizeof(struct in6_addr)];
        if (inet_pton(family, local_nets[i].address, block) != 1)
            continue;
        unsigned whole = local_nets[i].prefix_bits / 8;
        unsigned spare = 8 - local_nets[i].prefix_bits % 8;
        if (memcmp(address, block, whole) == 0 && (address[whole] ^ block[whole]) >> spare == 0)
            return true;
    }
    return false;
}

/* NAT64 and 6to4 addresses lead to the IPv4 address inside them. */
static bool carries_local_address(const unsigned char *address)
{
    static const unsigned char nat64[12] = {0x00, 0x64, 0xff, 0x9b};
    static const unsigned char six_to_four[2] = {0x20, 0x02};
    if (memcmp(address, nat64, sizeof nat64) == 0)
        return is_local_address(AF_INET, address + sizeof nat64);
    return memcmp(address, six_to_four, sizeof six_to_four) == 0 &&
           is_local_address(AF_INET, address + sizeof six_to_four);
}

bool guarded_host(const char *host)
{
    unsigned char address[sizeof(struct in6_addr)];
    if (inet_pton(AF_INET, host, address) == 1)
        return is_local_address(AF_INET, address);
    if (inet_pton(AF_INET6, host, address) == 1)
        return is_local_address(AF_INET6, address) || carries_local_address(address);

    for (size_t i = 0; i < COUNT(local_names); i++) {
        if (!string_ends(host, local_names[i]))
            continue;
        size_t before = strlen(host) - strlen(local_names[i]);
        if (before == 0 || host[before - 1] == '.')
            return true;
    }
    return false;
}
