#include "service/http_call.h"

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct http_call *call = context;
    call->answer.failed |= call->answer.len + size * count > call->answer_max;
    buffer_add(&call->answer, data, size * count);
    return call->answer.failed ? 0 : size * count;
}

static int on_progress(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent)
{
    const struct http_call *call = context;
    (void)expected;
    (void)received;
    (void)to_send;
    (void)sent;
    return call->should_stop(call->context);
}

static void configure(struct http_call *call, CURL *curl)
{
    curl_easy_setopt(curl, CURLOPT_URL, call->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, call->user_agent);
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, call->timeout);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)(call->should_stop == NULL));
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
    if (call->body != NULL)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body);
    if (call->skips_proxy)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (call->ca_file != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, call->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

CURLcode http_call_perform(struct http_call *call, CURL *curl)
{
    curl_off_t retry_after = 0;
    configure(call, curl);
    const CURLcode code = curl_easy_perform(curl);
    /* The handle may outlive `call`. */
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &call->status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    call->retry_after = retry_after;
    return code;
}

void http_call_clear(struct http_call *call)
{
    buffer_clear(&call->answer);
}
