#include "transport/quota.h"

#include "api/metrics.h"
#include "api/routes.h"
#include "base/clock.h"
#include "transport/head.h"

#include <inttypes.h>
#include <sodium.h>

enum {
    BUCKETS = 4096,
    PROBES = 8,
    /* A body this small needs no share, so no number of large ones can shut out a revocation. */
    BODY_FREE = 8 * 1024,
    BODIES_OF_CLIENT = 4 * BODY_MAX,
    BODIES_OF_ALL = 16 * BODY_MAX
};

enum table {
    TABLE_REQUESTS,
    TABLE_URGENT,
    TABLE_BAD_KEYS,
    TABLE_BODIES,
    TABLE_WAITS,
    TABLE_WAITS_OF_PERSON,
    TABLE_COUNT
};

struct bucket {
    uint64_t owner;
    int64_t level; /* the amount held, or for a rate the theoretical arrival time */
};

struct quota {
    struct limits limits;
    unsigned char key[crypto_shorthash_KEYBYTES]; /* so that nobody can force a collision */
    pthread_mutex_t lock;                         /* over the fields below */
    int64_t body_bytes;
    struct bucket tables[TABLE_COUNT][BUCKETS];
};

remit_status quota_open(const struct limits *limits, struct quota **out, remit_error *err)
{
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return FAIL_MEMORY(err);
    (*out)->limits = *limits;
    crypto_shorthash_keygen((*out)->key);
    pthread_mutex_init(&(*out)->lock, NULL);
    return REMIT_OK;
}

void quota_close(struct quota *quota)
{
    free(quota);
}

/*
 * Under the lock. The table never grows: a new caller replaces the lowest bucket that was probed.
 */
static int64_t *find_level(struct quota *quota, enum table table, struct span name)
{
    uint64_t owner = 0;
    crypto_shorthash((unsigned char *)&owner, (const unsigned char *)name.data, name.len,
                     quota->key);
    struct bucket *least = &quota->tables[table][owner % BUCKETS];
    for (size_t i = 0; i < PROBES; i++) {
        struct bucket *bucket = &quota->tables[table][(owner + i) % BUCKETS];
        if (bucket->owner == owner)
            return &bucket->level;
        least = bucket->level < least->level ? bucket : least;
    }
    *least = (struct bucket){owner};
    return &least->level;
}

/* Callers that wait to be authenticated share by issuer, so that its outage holds up no other. */
static struct span client_of(const struct exchange *exchange)
{
    if (exchange->auth.awaited_issuer != NULL)
        return span_of(exchange->auth.awaited_issuer);
    return span_of(exchange->client.id);
}

/* Each person of an identity counts apart, so that one cannot use up what is the team's. */
static struct span caller_of(const struct exchange *exchange)
{
    const struct client *client = &exchange->client;
    return client->identity != NULL ? span_of(client_actor(client)) : client_of(exchange);
}

/* The generic cell rate algorithm. Gives 0, or the seconds until a request would be taken. */
static int64_t spend(struct quota *quota, enum table table, struct span name,
                     const struct rate *rate)
{
    const int64_t cost = rate->seconds * NANOSECONDS / rate->count;
    pthread_mutex_lock(&quota->lock);
    const int64_t now = limits_now_ns();
    int64_t *level = find_level(quota, table, name);
    const int64_t spent_until = (*level > now ? *level : now) + cost;
    const int64_t early = spent_until - now - rate->seconds * NANOSECONDS;
    if (early <= 0)
        *level = spent_until;
    pthread_mutex_unlock(&quota->lock);
    return early <= 0 ? 0 : (early + NANOSECONDS - 1) / NANOSECONDS;
}

bool quota_admit(struct quota *quota, struct exchange *exchange, struct span network)
{
    const bool has_key = ROW_FOUND(&exchange->client);
    const unsigned status = exchange->reply.status;
    /* Callers behind a proxy share an address, and one of them must not fail the health check. */
    if (!has_key && (status == 0 || status >= MHD_HTTP_INTERNAL_SERVER_ERROR))
        return true;
    const struct rate *rate = has_key ? &quota->limits.client_rate : &quota->limits.bad_key_rate;
    int64_t wait = 0;
    if (!has_key)
        wait = spend(quota, TABLE_BAD_KEYS, network, rate);
    else
        wait = spend(quota, route_is_urgent(exchange->route) ? TABLE_URGENT : TABLE_REQUESTS,
                     caller_of(exchange), rate);
    if (wait == 0)
        return true;
    reply_problem(&exchange->reply, MHD_HTTP_TOO_MANY_REQUESTS,
                  "this %s is over its limit of %" PRId64 " requests in %s%s; try again in %s",
                  has_key ? "client" : "address", rate->count, duration_format(rate->seconds).text,
                  has_key ? "" : " without a valid API key", duration_format(wait).text);
    reply_header(&exchange->reply, "Retry-After", "%" PRId64, wait);
    return false;
}

bool quota_hold_body(struct quota *quota, struct exchange *exchange, size_t len,
                     struct reservation *reservation)
{
    if (len <= BODY_FREE)
        return true;
    const int64_t more = (int64_t)len - reservation->body_bytes;
    pthread_mutex_lock(&quota->lock);
    int64_t *level = find_level(quota, TABLE_BODIES, caller_of(exchange));
    const bool is_within_share = *level + more <= BODIES_OF_CLIENT;
    const bool fits = is_within_share && quota->body_bytes + more <= BODIES_OF_ALL;
    if (fits) {
        *level += more;
        quota->body_bytes += more;
        reservation->body_bytes += more;
        metrics_add(METRIC_BODY_BYTES, more);
    }
    pthread_mutex_unlock(&quota->lock);
    if (fits)
        return true;
    reply_problem(&exchange->reply,
                  is_within_share ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_TOO_MANY_REQUESTS,
                  "%s has too many large requests under way; try again",
                  is_within_share ? "the service" : "this client");
    reply_header(&exchange->reply, "Retry-After", "1");
    return false;
}

/* A connection that waits cannot be closed to make room, so no client may fill them all. */
bool quota_hold_wait(struct quota *quota, struct exchange *exchange,
                     struct reservation *reservation)
{
    if (reservation->is_waiting)
        return true;
    const bool is_known = ROW_FOUND(&exchange->client);
    const int64_t share = quota->limits.connections / (is_known ? 4 : 8);
    pthread_mutex_lock(&quota->lock);
    int64_t *level = find_level(quota, TABLE_WAITS, client_of(exchange));
    int64_t *own = find_level(quota, TABLE_WAITS_OF_PERSON, caller_of(exchange));
    reservation->is_waiting =
        *level < share && (exchange->client.identity == NULL || *own * 4 < share);
    *level += reservation->is_waiting;
    *own += reservation->is_waiting;
    metrics_add(METRIC_WAITING, reservation->is_waiting);
    pthread_mutex_unlock(&quota->lock);
    if (reservation->is_waiting)
        return true;
    reply_problem(&exchange->reply, MHD_HTTP_TOO_MANY_REQUESTS,
                  "this %s has too many requests waiting; try again",
                  is_known ? "client" : "issuer");
    reply_header(&exchange->reply, "Retry-After", "1");
    return false;
}

static void release(struct quota *quota, enum table table, struct span name, int64_t amount)
{
    if (amount == 0)
        return;
    int64_t *level = find_level(quota, table, name);
    *level = *level > amount ? *level - amount : 0;
}

void quota_release(struct quota *quota, const struct exchange *exchange,
                   struct reservation *reservation)
{
    if (reservation->body_bytes == 0 && !reservation->is_waiting)
        return;
    pthread_mutex_lock(&quota->lock);
    release(quota, TABLE_BODIES, caller_of(exchange), reservation->body_bytes);
    release(quota, TABLE_WAITS, client_of(exchange), reservation->is_waiting);
    release(quota, TABLE_WAITS_OF_PERSON, caller_of(exchange), reservation->is_waiting);
    quota->body_bytes -= reservation->body_bytes;
    pthread_mutex_unlock(&quota->lock);
    metrics_add(METRIC_BODY_BYTES, -reservation->body_bytes);
    metrics_add(METRIC_WAITING, -reservation->is_waiting);
    *reservation = (struct reservation){0};
}
