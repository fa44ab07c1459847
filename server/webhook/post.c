#include "webhook/post.h"

#include "base/clock.h"
#include "webhook/signature.h"

#include <curl/curl.h>
#include <inttypes.h>

enum {
    REPLY_MAX = 64 * 1024,
    STOP_GRACE_MS = 500
};

struct post {
    CURL *curl;
    struct curl_slist *headers;
    size_t received;
    const atomic_bool *stopping;
    int64_t stop_at_ms;
};

static void post_clear(struct post *post)
{
    curl_easy_cleanup(post->curl);
    curl_slist_free_all(post->headers);
}

static size_t discard(const char *data, size_t size, size_t count, void *context)
{
    struct post *post = context;
    (void)data;
    post->received += size * count;
    return post->received > REPLY_MAX ? 0 : size * count;
}

/* An answer that is on its way is awaited, or the event would be sent again. */
static int should_stop(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent)
{
    struct post *post = context;
    (void)expected;
    (void)received;
    (void)to_send;
    (void)sent;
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

/* No redirect is followed, so the URL that was checked is the one that gets the event. */
static void configure(struct post *post, const struct receiver *receiver, const char *body)
{
    CURL *curl = post->curl;
    if (receiver->is_loopback)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (receiver->ca_file != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, receiver->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a name lookup that hangs outlasts the timeout, and the shutdown. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(curl, CURLOPT_URL, receiver->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "remitd");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, post->headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)POST_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, post);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, post);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, post);
}

remit_status post_event(const struct receiver *receiver, const struct webhook_event *event,
                        const atomic_bool *stopping, struct post_reply *reply, remit_error *err)
{
    SCOPED(post) post = {curl_easy_init(), .stopping = stopping};
    if (post.curl == NULL)
        return FAIL_MEMORY(err);
    TRY(make_headers(receiver, event, &post.headers, err));
    configure(&post, receiver, event->body);
    const CURLcode code = curl_easy_perform(post.curl);
    long status = 0;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(post.curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(post.curl, CURLINFO_RETRY_AFTER, &retry_after);

    if (status < 200 && code == CURLE_ABORTED_BY_CALLBACK)
        return FAIL(err, REMIT_UNAVAILABLE, "remitd is stopping");
    /* The status decides, whatever became of the body. libcurl's details may quote the URL. */
    if (status < 200)
        return FAIL(err, REMIT_UNAVAILABLE, "%s",
                    curl_easy_strerror(code != CURLE_OK ? code : CURLE_WEIRD_SERVER_REPLY));
    *reply = (struct post_reply){status, retry_after};
    return status < 300 ? REMIT_OK : FAIL(err, REMIT_UNAVAILABLE, "it answered %ld", status);
}
