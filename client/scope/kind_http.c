/* `http` entries: METHODS URL. */
#include "scope/http.h"
#include "scope/kind.h"
#include "scope/url_path.h"

#include "base/text.h"

#define FORM                                                                                       \
    "expected METHODS URL, such as \"GET,POST https://api.example.com/v1\"; * is any method"

static bool has_method(const char *list, struct span method)
{
    for (struct span rest = span_of(list), listed; rest.len > 0;) {
        span_split(&rest, ',', &listed);
        if (span_equal(listed, method) || span_equal(listed, span_of(ENTRY_ANY)))
            return true;
    }
    return false;
}

static size_t count_missing(const char *outer, const char *inner, size_t *total)
{
    size_t missing = 0;
    for (struct span rest = span_of(inner), method; rest.len > 0; ++*total) {
        span_split(&rest, ',', &method);
        missing += !has_method(outer, method);
    }
    return missing;
}

/* Is each method of the list `inner` in the list `outer`? Both are as in struct http_rule. */
static bool http_methods_contain(const char *outer, const char *inner)
{
    return count_missing(outer, inner, &(size_t){0}) == 0;
}

static bool methods_overlap(const char *a, const char *b)
{
    size_t total = 0;
    const size_t missing = count_missing(a, b, &total);
    return missing < total || string_equal(b, ENTRY_ANY);
}

/* People type "get, post". */
static remit_status parse_methods(struct span typed, char **out, remit_error *err)
{
    SCOPED(buffer) list = {0};
    if (span_equal(typed, span_of(ENTRY_ANY)))
        return string_copy(ENTRY_ANY, out, err);
    for (bool more = true; more;) {
        struct span word;
        SCOPED(buffer) method = {0};
        more = span_split(&typed, ',', &word);
        word = text_trim(word);
        for (const char *at = word.data; at < word.data + word.len; at++)
            buffer_add_byte(&method,
                            (unsigned char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at));
        TRY(buffer_check(&method, err));
        TRY_AT(http_check_method(buffer_span(&method), err), err,
               "expected * or methods with commas between them");
        if (!has_method(buffer_text(&list), buffer_span(&method)))
            buffer_printf(&list, "%s%s", list.len > 0 ? "," : "", method.data);
    }
    return buffer_take(&list, out, err);
}

static remit_status parse_url(const char *url, enum effect effect, struct entry *out,
                              remit_error *err)
{
    struct endpoint endpoint;
    struct http_rule *rule = out->http;
    TRY(http_parse_origin(url, true, &endpoint, &rule->is_plain, err));
    if (memchr(url, '@', strlen(url) - strlen(endpoint.path)) != NULL)
        return FAIL_INPUT(err, "a rule holds no user or password; see remit credential");
    if (strpbrk(endpoint.path, "?#") != NULL)
        return FAIL_INPUT(err, "a query or a fragment cannot be enforced; end the rule before it");
    /* As with `net`, a deny holds for every port unless it names one. */
    out->port = effect == EFFECT_DENY ? endpoint.port : endpoint_port(&endpoint);
    rule->shows_port = effect == EFFECT_DENY ? out->port != 0 : out->port != endpoint.usual_port;
    SCOPED(buffer) path = {0};
    TRY(url_path_normalize(span_of(endpoint.path), true, &path, err));
    TRY(string_copy(buffer_text(&path), &rule->path, err));
    return string_copy(endpoint.host, &out->name, err);
}

static remit_status parse(const json_t *value, enum effect effect, struct entry *out,
                          remit_error *err)
{
    const char *text = NULL;
    TRY(kind_expect_string(value, &text, err));
    const struct span whole = text_trim(span_of(text));
    SCOPED_STRING copy = strndup(whole.data, whole.len);
    if (copy == NULL || (out->http = calloc(1, sizeof *out->http)) == NULL)
        return FAIL_MEMORY(err);
    const char *url = strstr(copy, "://");
    while (url != NULL && url > copy && url[-1] != ' ')
        url--;
    if (url == NULL || url == copy)
        return FAIL_INPUT(err, FORM);
    TRY(parse_methods(text_trim((struct span){copy, (size_t)(url - copy)}), &out->http->methods,
                      err));
    return parse_url(url, effect, out, err);
}

static json_t *encode(const struct entry *entry)
{
    SCOPED(buffer) text = {0};
    const struct action all = action_of_entry(entry);
    http_action_write(&text, &all);
    return text.failed ? NULL : json_string(text.data);
}

static void describe(struct buffer *out, const struct action *action)
{
    SCOPED(buffer) text = {0};
    http_action_write(&text, action);
    out->failed |= text.failed;
    text_quote(out, buffer_text(&text));
}

static bool allows(const struct entry *entry, const struct action *action, struct buffer *why)
{
    const struct http_rule *rule = entry->http;
    if (!net_ops.allows(entry, action, why))
        return false;
    if (action->kind == KIND_NET)
        return action->is_inspected ||
               kind_near_miss(why, "only some HTTP requests are allowed there, and no tunnel");
    if (rule->is_plain != action->http->is_plain ||
        !http_methods_contain(rule->methods, action->http->methods))
        return false;
    if (url_path_is_within(action->http->path, rule->path))
        return true;
    if (strchr(action->http->path, '%') != NULL &&
        url_path_may_be_within(action->http->path, rule->path, action->is_entry))
        return kind_near_miss(why, "a server may take an escaped '/', '?' or '#' in its path for "
                                   "the plain one, so a rule must cover both readings");
    return false;
}

/* One server answers to all of loopback's names. */
static bool denies_host(const struct entry *entry, const struct action *action)
{
    struct action renamed = *action;
    if (host_is_loopback(entry->name) && host_is_loopback(action->name))
        renamed.name = entry->name;
    return net_ops.denies(entry, &renamed);
}

/* It holds for either scheme. No tunnel can keep to it, but a `net` entry is not wholly denied. */
static bool denies(const struct entry *entry, const struct action *action)
{
    if (!denies_host(entry, action))
        return false;
    if (action->kind == KIND_NET)
        return !action->is_entry && !action->is_inspected;
    return http_methods_contain(entry->http->methods, action->http->methods) &&
           url_path_may_be_within(action->http->path, entry->http->path, action->is_entry);
}

bool http_entries_overlap(const struct entry *a, const struct entry *b)
{
    const struct entry hosts[] = {{KIND_NET, .name = a->name}, {KIND_NET, .name = b->name}};
    const struct action all_of_a = action_of_entry(&hosts[0]);
    const struct action all_of_b = action_of_entry(&hosts[1]);
    if (!denies_host(&hosts[0], &all_of_b) && !denies_host(&hosts[1], &all_of_a))
        return false;
    return a->http == NULL || b->http == NULL ||
           (methods_overlap(a->http->methods, b->http->methods) &&
            url_paths_overlap(a->http->path, b->http->path));
}

/* The order does not depend on which list comes first, so that equal results are spelled alike. */
static void intersect_methods(const char *a, const char *b, struct buffer *out)
{
    const bool lists_a = string_equal(b, ENTRY_ANY) || (a[0] != '*' && strcmp(a, b) < 0);
    for (struct span rest = span_of(lists_a ? a : b), method; rest.len > 0;) {
        span_split(&rest, ',', &method);
        if (has_method(lists_a ? b : a, method))
            buffer_printf(out, "%s%.*s", out->len > 0 ? "," : "", (int)method.len, method.data);
    }
}

static bool allows_host(const struct entry *entry, const char *host, uint16_t port)
{
    return net_ops.allows(entry, &(struct action){KIND_NET, port, .name = host}, NULL);
}

remit_status http_entry_intersect(const struct entry *entry, const struct entry *other,
                                  struct entry *out, remit_error *err)
{
    const struct http_rule *rule = entry->http;
    const struct http_rule any = {ENTRY_ANY, "", rule->is_plain};
    const struct http_rule *limit = other->http != NULL ? other->http : &any;
    if (!kind_is_network(other->kind) || limit->is_plain != rule->is_plain)
        return REMIT_OK;
    const bool keeps_host = allows_host(other, entry->name, entry->port);
    if (!keeps_host && !allows_host(entry, other->name, other->port))
        return REMIT_OK;
    SCOPED(buffer) methods = {0};
    SCOPED(buffer) path = {0};
    intersect_methods(rule->methods, limit->methods, &methods);
    TRY(buffer_check(&methods, err));
    if (methods.len == 0 || !url_paths_intersect(rule->path, limit->path, &path))
        return REMIT_OK;
    TRY(buffer_check(&path, err));
    *out = (struct entry){KIND_HTTP, entry->port, .http = malloc(sizeof *out->http)};
    if (out->http == NULL)
        return FAIL_MEMORY(err);
    *out->http = (struct http_rule){.is_plain = rule->is_plain, .shows_port = rule->shows_port};
    TRY(string_copy(methods.data, &out->http->methods, err));
    TRY(string_copy(buffer_text(&path), &out->http->path, err));
    return string_copy(keeps_host ? entry->name : other->name, &out->name, err);
}

const struct kind_ops http_ops = {parse, encode, describe, allows, denies};
