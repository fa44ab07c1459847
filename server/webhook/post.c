#include "webhook/post.h"

#include "base/clock.h"
#include "service/http_call.h"
#include "webhook/signature.h"

#include <inttypes.h>

enum {
    REPLY_MAX = 64 * 1024,
    STOP_GRACE_MS = 500
};

struct post {
    CURL *curl;
    struct curl_slist *headers;
    const atomic_bool *stopping;
    int64_t stop_at_ms;
};

static void post_clear(struct post *post)
{
    curl_easy_cleanup(post->curl);
    curl_slist_free_all(post->headers);
}

/* An answer that is on its way is awaited, or the event would be sent again. */
static bool should_stop(void *context)
{
    struct post *post = context;
    if (*post->stopping && post->stop_at_ms == 0)
        post->stop_at_ms = clock_uptime_ms() + STOP_GRACE_MS;
    return post->stop_at_ms != 0 && clock_uptime_ms() >= post->stop_at_ms;
}

static remit_status make_headers(const struct receiver *receiver, const struct webhook_event *event,
                                 struct curl_slist **out, remit_error *err)
{
    SCOPED(buffer) keys = {0};
    SCOPED(buffer) id = {0};
    SCOPED(buffer) lines = {0};
    const int64_t now = clock_now();
    if (!secret_is_id(event->id))
        return FAIL(err, REMIT_SYSTEM, "the stored event is damaged");
    TRY(receiver_load_keys(receiver, &keys, err));
    buffer_printf(&id, "msg_%s", event->id);
    TRY(buffer_check(&id, err));
    buffer_printf(&lines,
                  "Content-Type: application/json\nExpect:\nwebhook-id: %s\n"
                  "webhook-timestamp: %" PRId64 "\nwebhook-signature: ",
                  id.data, now);
    signature_write(&lines, buffer_span(&keys), id.data, now, span_of(event->body));
    TRY(buffer_check(&lines, err));
    for (char *rest = lines.data; rest != NULL;) {
        struct curl_slist *longer = curl_slist_append(*out, strsep(&rest, "\n"));
        if (longer == NULL)
            return FAIL_MEMORY(err);
        *out = longer;
    }
    return REMIT_OK;
}

remit_status post_event(const struct receiver *receiver, const struct webhook_event *event,
                        const atomic_bool *stopping, struct post_reply *reply, remit_error *err)
{
    SCOPED(post) post = {curl_easy_init(), .stopping = stopping};
    if (post.curl == NULL)
        return FAIL_MEMORY(err);
    TRY(make_headers(receiver, event, &post.headers, err));
    SCOPED(http_call)
    call = {receiver->url,
            event->body,
            "remitd",
            receiver->ca_file,
            .skips_proxy = receiver->is_loopback,
            .timeout = POST_SECONDS,
            .answer_max = REPLY_MAX,
            .should_stop = should_stop,
            .context = &post};
    curl_easy_setopt(post.curl, CURLOPT_HTTPHEADER, post.headers);
    /* So the reply's head counts towards its limit. */
    curl_easy_setopt(post.curl, CURLOPT_HEADERDATA, &call);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a name lookup that hangs outlasts the timeout, and the shutdown. */
    curl_easy_setopt(post.curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    const CURLcode code = http_call_perform(&call, post.curl);
    const long status = call.status;

    if (status < 200 && code == CURLE_ABORTED_BY_CALLBACK)
        return FAIL(err, REMIT_UNAVAILABLE, "remitd is stopping");
    /* The status decides, whatever became of the body. libcurl's details may quote the URL. */
    if (status < 200)
        return FAIL(err, REMIT_UNAVAILABLE, "%s",
                    curl_easy_strerror(code != CURLE_OK ? code : CURLE_WEIRD_SERVER_REPLY));
    *reply = (struct post_reply){status, call.retry_after};
    return status < 300 ? REMIT_OK : FAIL(err, REMIT_UNAVAILABLE, "it answered %ld", status);
}
