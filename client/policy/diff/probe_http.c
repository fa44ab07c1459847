/*
 * The HTTP requests on which two policies could differ. If any does, then so does one that is as
 * general as a grant permits, alone or inside one deny or approve, at some depth.
 */
#include "policy/diff/probe.h"

#include "base/text.h"
#include "scope/http.h"
#include "scope/url_path.h"

struct request_search {
    struct comparison *comparison;
    const uint16_t *ports;
    struct buffer segment; /* no rule has it, even by way of escapes */
    struct buffer method;  /* no rule names it */
    size_t depth;          /* of the deepest rule */
};

static void request_search_clear(struct request_search *search)
{
    buffer_clear(&search->segment);
    buffer_clear(&search->method);
}

static const struct entry anywhere = {KIND_NET, .name = ENTRY_ANY};

static const char *path_of(const struct entry *entry)
{
    return entry->http != NULL ? entry->http->path : "";
}

static const char *methods_of(const struct entry *entry)
{
    return entry->http != NULL ? entry->http->methods : ENTRY_ANY;
}

static void probe_origins(const struct request_search *search, const struct entry *grant,
                          const char *host, struct http_rule request)
{
    for (const uint16_t *port = search->ports; *port != 0; port++) {
        for (int is_plain = 0; is_plain < 2 && (grant->port == 0 || grant->port == *port);
             is_plain++) {
            request.is_plain = is_plain;
            request.shows_port = *port != (is_plain ? PORT_PLAIN : PORT_DEFAULT);
            probe(search->comparison,
                  (struct action){KIND_HTTP, *port, .name = host, .http = &request});
        }
    }
}

static void probe_methods(const struct request_search *search, const struct entry *grant,
                          const struct entry *limit, const char *host, const char *path)
{
    const char *list = methods_of(string_equal(methods_of(grant), ENTRY_ANY) ? limit : grant);
    for (struct span rest = span_of(list), listed; rest.len > 0;) {
        SCOPED(buffer) method = {0};
        span_split(&rest, ',', &listed);
        if (span_equal(listed, span_of(ENTRY_ANY)))
            listed = buffer_span(&search->method);
        buffer_add(&method, listed.data, listed.len);
        search->comparison->failed |= method.failed;
        if (!method.failed)
            probe_origins(search, grant, host, (struct http_rule){method.data, (char *)path});
    }
}

/* A rule for a shorter path is held by every approve below it, so each depth may differ. */
static void probe_depths(const struct request_search *search, const struct entry *grant,
                         const struct entry *limit, const char *host_rule)
{
    SCOPED(buffer) host = {0};
    SCOPED(buffer) path = {0};
    probe_name_host(search->comparison, host_rule, &host);
    struct span own = span_of(path_of(grant));
    struct span other = span_of(path_of(limit));
    for (size_t depth = 0; depth <= search->depth && !path.failed; depth++) {
        if (own.len == 0)
            probe_methods(search, grant, limit, buffer_text(&host), buffer_text(&path));
        struct span segment = url_path_merge_next(&own, &other);
        if (span_equal(segment, span_of(ENTRY_ANY)))
            segment = buffer_span(&search->segment);
        buffer_add_byte(&path, '/');
        buffer_add(&path, segment.data, segment.len);
    }
    search->comparison->failed |= path.failed;
}

static void probe_grant(const struct request_search *search, const struct entry *grant)
{
    const struct comparison *comparison = search->comparison;
    const struct scope *limits[] = {&comparison->old->deny, &comparison->old->approve,
                                    &comparison->new->deny, &comparison->new->approve};
    if (!kind_is_network(grant->kind))
        return;
    probe_depths(search, grant, &anywhere, grant->name);
    for (size_t i = 0; i < COUNT(limits); i++)
        SCOPE_FOREACH(limit, limits[i]) {
            if (!probe_can_continue(comparison) || !entry_overlaps(limit, grant))
                continue;
            probe_depths(search, grant, limit, grant->name);
            if (grant->name[0] == '*')
                probe_depths(search, grant, limit, limit->name);
        }
}

/* Servers read an escaped separator in several ways, and the probes take only one of them. */
static bool has_escape(const struct entry *entry)
{
    return url_path_has_separator_escape(path_of(entry));
}

static bool is_kept(const struct entry *limit, const struct scope *limits)
{
    const struct action all = action_of_entry(limit);
    SCOPE_FOREACH(entry, limits)
        if (entry_denies(entry, &all) && ((!has_escape(entry) && !has_escape(limit)) ||
                                          string_equal(path_of(entry), path_of(limit))))
            return true;
    return false;
}

static bool has_grant_at_host(const struct policy *policy, const struct entry *limit)
{
    const struct entry host = {KIND_HTTP, limit->port, limit->name,
                               .http = &(struct http_rule){ENTRY_ANY, ""}};
    const struct scope *grants[] = {&policy->allow, &policy->approve};
    for (size_t i = 0; i < COUNT(grants); i++)
        SCOPE_FOREACH(grant, grants[i])
            if (entry_overlaps(&host, grant))
                return true;
    return policy->unrestricted;
}

/* An entry whose change might let through a request with an escaped separator, or NULL. */
static const struct entry *find_unproved(const struct comparison *comparison)
{
    const struct policy *old = comparison->old;
    const struct policy *new = comparison->new;
    bool any_escape = false;
    SCOPE_FOREACH(entry, &comparison->all)
        any_escape |= has_escape(entry);
    const struct scope *limits[][2] = {{&old->deny, &new->deny}, {&old->approve, &new->approve}};
    for (size_t i = 0; i < COUNT(limits); i++)
        SCOPE_FOREACH(limit, limits[i][0])
            if (limit->kind == KIND_HTTP && (any_escape || strchr(path_of(limit), '*') != NULL) &&
                !is_kept(limit, limits[i][1]) && has_grant_at_host(new, limit))
                return limit;
    const struct scope *grants[] = {&new->allow, &new->approve};
    for (size_t i = 0; i < COUNT(grants); i++)
        SCOPE_FOREACH(grant, grants[i]) {
            const struct action all = action_of_entry(grant);
            if (has_escape(grant) && !old->unrestricted && !scope_allows(&old->allow, &all, NULL) &&
                !(grants[i] == &new->approve &&scope_allows(&old->approve, &all, NULL)))
                return grant;
        }
    return NULL;
}

static bool is_named(const struct comparison *comparison, const char *word)
{
    SCOPE_FOREACH(entry, &comparison->all)
        if (strcasestr(path_of(entry), word) != NULL || strstr(methods_of(entry), word) != NULL)
            return true;
    return false;
}

/* False if no entry is of the kind `http`: then a request fares as a tunnel does. */
static bool start_search(struct request_search *search)
{
    struct comparison *comparison = search->comparison;
    do
        buffer_add_string(&search->segment, comparison->unused_word);
    while (!search->segment.failed && is_named(comparison, search->segment.data));
    buffer_add_string(&search->method, "OTHER");
    while (!search->method.failed && is_named(comparison, search->method.data))
        buffer_add_byte(&search->method, 'X');
    comparison->failed |= search->segment.failed || search->method.failed;
    bool has_rule = false;
    SCOPE_FOREACH(entry, &comparison->all) {
        size_t depth = 0;
        for (const char *at = path_of(entry); *at != '\0'; at++)
            depth += *at == '/' || *at == '%';
        if (depth > search->depth)
            search->depth = depth;
        has_rule |= entry->kind == KIND_HTTP;
    }
    return has_rule && !comparison->failed;
}

void probe_requests(struct comparison *comparison, const uint16_t *ports)
{
    SCOPED(request_search) search = {comparison, ports};
    const size_t before = comparison->widenings;
    if (!start_search(&search))
        return;
    const struct policy *policies[] = {comparison->new, comparison->old};
    for (size_t i = 0; i < COUNT(policies); i++) {
        SCOPE_FOREACH(grant, &policies[i]->allow)
            probe_grant(&search, grant);
        SCOPE_FOREACH(grant, &policies[i]->approve)
            probe_grant(&search, grant);
    }
    if (comparison->old->unrestricted || comparison->new->unrestricted)
        probe_grant(&search, &anywhere);
    const struct entry *unproved =
        comparison->widenings > before ? NULL : find_unproved(comparison);
    if (unproved == NULL)
        return;
    SCOPED(buffer) name = {0};
    entry_describe(&name, unproved);
    probe_report_unproved(comparison,
                          json_sprintf("http %s may allow more: no new request was found, but one "
                                       "with an escaped '/', '?' or '#' is not ruled out",
                                       buffer_text(&name)));
}
