#include "credential/cache.h"

#include "base/clock.h"
#include "credential/command_check.h"
#include "credential/fetch.h"

#include <pthread.h>

enum {
    CACHE_MS = 5 * 60 * 1000
};

struct cached_secret {
    struct cached_secret *next;
    char *name;
    struct buffer command;
    struct buffer secret;
    int64_t good_until_ms;
    bool is_running;
    remit_error failure; /* of the last run */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t run_ended = PTHREAD_COND_INITIALIZER;
static struct cached_secret *cache;

static struct cached_secret *find(struct span name)
{
    struct cached_secret *found = cache;
    while (found != NULL && !span_equal(span_of(found->name), name))
        found = found->next;
    return found;
}

static void wipe(struct cached_secret *item)
{
    buffer_clear(&item->command);
    buffer_clear(&item->secret);
    item->good_until_ms = 0;
}

static remit_status fetch_checked(const struct credential *credential, const remit_token *token,
                                  struct buffer *out, remit_error *err)
{
    SCOPED(buffer) search_path = {0};
    struct credential checked = *credential;
    if (token != NULL) {
        TRY(credential_safe_search_path(credential, token, &search_path, err));
        checked.search_path = search_path.data;
        TRY(credential_check_command(&checked, token, err));
    }
    return credential_fetch(&checked, out, err);
}

/* The lock is released meanwhile, so that a slow command holds up no other credential. */
static void run_command(struct cached_secret *item, const struct credential *credential,
                        const remit_token *token)
{
    struct buffer secret = {0};
    remit_error failure = {REMIT_OK};
    item->is_running = true;
    pthread_mutex_unlock(&lock);
    const remit_status status = fetch_checked(credential, token, &secret, &failure);
    pthread_mutex_lock(&lock);
    wipe(item);
    item->secret = secret;
    item->failure = failure;
    item->failure.status = status;
    buffer_add_string(&item->command, credential->source.data);
    if (status == REMIT_OK)
        item->good_until_ms = clock_uptime_ms() + CACHE_MS;
    item->is_running = false;
    pthread_cond_broadcast(&run_ended);
}

static remit_status get_cached(const char *name, const struct credential *credential,
                               const remit_token *token, struct buffer *out, remit_error *err)
{
    struct cached_secret *item = find(span_of(name));
    if (item == NULL) {
        SCOPED_STRING copy = strdup(name);
        if (copy == NULL || (item = malloc(sizeof *item)) == NULL)
            return FAIL_MEMORY(err);
        *item = (struct cached_secret){cache, copy};
        cache = item;
        copy = NULL;
    }
    /* Requests share a run that is under way, even its failure, so a person is asked only once. */
    const bool has_waited = item->is_running;
    while (item->is_running)
        pthread_cond_wait(&run_ended, &lock);
    const bool has_outcome =
        clock_uptime_ms() < item->good_until_ms || (has_waited && item->failure.status != REMIT_OK);
    if (!has_outcome || !span_equal(buffer_span(&item->command), buffer_span(&credential->source)))
        run_command(item, credential, token);
    if (item->failure.status != REMIT_OK) {
        if (err != NULL)
            *err = item->failure;
        return item->failure.status;
    }
    buffer_add(out, item->secret.data, item->secret.len);
    return buffer_check(out, err);
}

remit_status credential_cache_get(const char *name, const struct credential *credential,
                                  const remit_token *token, struct buffer *out, remit_error *err)
{
    if (!credential_has_command(credential))
        return credential_fetch(credential, out, err);
    pthread_mutex_lock(&lock);
    const remit_status status = get_cached(name, credential, token, out, err);
    pthread_mutex_unlock(&lock);
    return status;
}

void credential_cache_forget(struct span names)
{
    pthread_mutex_lock(&lock);
    for (struct span name; names.len > 0;) {
        span_split(&names, ',', &name);
        struct cached_secret *item = find(name);
        if (item != NULL)
            wipe(item);
    }
    pthread_mutex_unlock(&lock);
}
