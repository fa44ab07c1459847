/* A new remote must be one that the token can reach: the user's next push or fetch goes there. */
#include "sandbox/guard/judge.h"

#include "base/text.h"
#include "scope/host.h"

/* An `http` rule may grant one repository of a forge, and no other. */
static bool may_fetch_by_http(const struct judgement *judgement, const char *url)
{
    SCOPED(buffer) first = {0};
    SCOPED(buffer) named = {0};
    SCOPED(http_target) target = {0};
    buffer_printf(&first, "%s%sinfo/refs", url, string_ends(url, "/") ? "" : "/");
    return !first.failed && strpbrk(url, "?#") == NULL &&
           decide_http(&judgement->guard->context, "GET", first.data, &target, &named, NULL) ==
               REMIT_OK;
}

static remit_status judge_host(struct judgement *judgement, const char *url, struct span authority,
                               uint16_t usual_port, remit_error *err)
{
    const char *at = memrchr(authority.data, '@', authority.len);
    const char *start = at == NULL ? authority.data : at + 1;
    SCOPED(buffer) host = {0};
    struct endpoint endpoint;
    buffer_add(&host, start, authority.len - (size_t)(start - authority.data));
    TRY(buffer_check(&host, err));
    /* Git, curl and ssh end a user's name at different characters. */
    const size_t plain = strspn(authority.data, TEXT_ALNUM "-._~+=:@");
    const bool is_bracketed = at == NULL && authority.data[0] == '[';
    if (authority.data[0] == '-' || start[0] == '-' || (plain < authority.len && !is_bracketed) ||
        memchr(authority.data, '@', authority.len) != at ||
        endpoint_parse(buffer_text(&host), false, &endpoint, NULL) != REMIT_OK)
        return FAIL(err, REMIT_DENIED, "the host in %.200s cannot be told", url);
    const uint16_t port = endpoint.port != 0 ? endpoint.port : usual_port;
    if (decide_net(&judgement->guard->context, endpoint.host, port, NULL) == REMIT_OK ||
        may_fetch_by_http(judgement, url))
        return REMIT_OK;
    buffer_truncate(&host, 0);
    endpoint_write(&host, endpoint.host, port);
    return FAIL(err, REMIT_DENIED, "the token cannot reach that remote, which needs --net %s",
                buffer_text(&host));
}

/* git-fetch(1), "GIT URLS". Any other scheme, and NAME::ADDRESS, make git run a helper. */
remit_status judge_url(struct judgement *judgement, const struct arrival *file, const char *url,
                       remit_error *err)
{
    static const struct {
        const char *prefix;
        uint16_t port;
    } schemes[] = {{"https://", 443}, {"http://", 80}, {"ssh://", 22}, {"git://", 9418}};
    struct span rest = span_of(url);
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (span_skip(&rest, schemes[i].prefix))
            return judge_host(judgement, url, (struct span){rest.data, strcspn(rest.data, "/")},
                              schemes[i].port, err);
    const size_t first = strcspn(url, ":/");
    const bool is_file_url = string_starts(url, "file:///") && strchr(url, '%') == NULL;
    if (url[first] == ':' && !is_file_url && url[first + 1] != ':' && !host_is_url(url))
        return judge_host(judgement, url, (struct span){url, first}, 22, err);
    if ((url[first] == ':' && !is_file_url) || strchr("-~", url[0]) != NULL)
        return FAIL(err, REMIT_DENIED, "%.200s is not a path, or an http, ssh or git URL", url);
    SCOPED(buffer) path = {0};
    char base[PATH_MAX];
    char real[PATH_MAX];
    arrival_directory(file, base);
    if (string_ends(base, "/.git"))
        base[strlen(base) - strlen("/.git")] = '\0';
    /* `git clone ../x` records "DIRECTORY/../x". */
    if (is_file_url)
        url += strlen("file://");
    if (url[0] == '/' && realpath(url, real) != NULL)
        buffer_add_string(&path, real);
    TRY(buffer_check(&path, err));
    return judge_pointer(judgement, base, path.len > 0 ? path.data : url, KIND_READ, real, err);
}
