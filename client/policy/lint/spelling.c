#include "policy/lint/spelling.h"

#include <strings.h>

enum {
    WORD_MAX = 32,
    STEM_MIN = 3
};

/* What other policy languages call the same things. Each row starts with Remit's key. */
static const char *const synonyms[][10] = {
    {"max_ttl", "ttl", "lifetime", "max_lifetime", "max_age", "expiry", "expires", "duration"},
    {"users", "principals", "subjects", "allowed_users"},
    {"allow", "permit", "grant", "permissions", "whitelist", "scope"},
    {"deny", "denied", "denies", "block", "blocklist", "blacklist", "forbid", "disallow",
     "exclude"},
    {"approve", "ask", "approval", "approvals", "require_approval", "confirm"},
    {"identity", "oidc"},
    {"waive", "ignore", "suppress"},
    {"examples", "test", "tests"},
    {"read", "files", "paths", "fs", "ro"},
    {"write", "edit", "writable", "rw"},
    {"exec", "run", "command", "commands", "cmd", "shell", "programs"},
    {"net", "host", "hosts", "domain", "domains", "egress"},
    {"http", "urls", "url", "requests", "endpoints", "api", "routes"},
    {"credential", "secret", "secrets", "creds", "auth"},
    {"pattern", "glob", "like", "match", "matches", "regex", "wildcard"},
    {"closed", "strict", "exact", "additionalProperties"},
    {"tool", "mcp"},
    {"env", "vars", "variables"},
    {"args", "arguments", "params", "parameters", "constraints"},
    {"one_of", "enum", "in", "values", "any_of"},
    {"reason", "why", "because", "justification"},
};

static bool same_letter(char a, char b)
{
    return strncasecmp(&a, &b, 1) == 0;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

size_t spelling_distance(struct span a, struct span b)
{
    if (a.len > WORD_MAX || b.len > WORD_MAX)
        return SIZE_MAX;
    size_t cost[WORD_MAX + 1][WORD_MAX + 1] = {0};
    for (size_t i = 0; i <= a.len; i++) {
        for (size_t j = 0; j <= b.len; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0)
                continue;
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]));
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a.len][b.len];
}

const char *spelling_guess(const char *typed, const char *const known[])
{
    for (size_t i = 0; i < COUNT(synonyms); i++)
        if (string_among(typed, synonyms[i]) && string_among(synonyms[i][0], known))
            return synonyms[i][0];

    const char *best = NULL;
    size_t best_distance = SIZE_MAX;
    for (; *known != NULL; known++) {
        size_t shared = least(strlen(typed), strlen(*known));
        size_t distance = spelling_distance(span_of(typed), span_of(*known));
        bool same_stem = shared >= STEM_MIN && strncasecmp(typed, *known, shared) == 0;
        if ((same_stem || distance <= (shared > 4 ? 2 : 1)) && distance < best_distance) {
            best = *known;
            best_distance = distance;
        }
    }
    return best;
}
