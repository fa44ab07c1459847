/*
 * The roster: which clients, keys and hosts there should be, worked out from the log alone, so that
 * their tables can be compared with it. Each archive's record keeps the roster as of the last
 * record archived, and the work goes on from there. So its JSON form is stored, and must stay
 * readable:
 *
 *   through        the last record that it covers
 *   unknown_until  set if an archive kept no roster: what is older than this time may be in there
 *   marks_hosts    true if every host has had a mark since its first report
 *   clients        by name, an array with a summary of each client that has had the name
 *   rings          by name, an array of ranges of generations, since each restore starts a new one:
 *                  first, last, how many are live, and how many more there may be (spare)
 *   revoked_keys   an object, with their ids as keys
 *   fresh          the generation of the last restore, which revoked all below it
 *   fresh_is_guess true if its record does not give that number
 *   frozen         an object, with the frozen users as keys, and "" for everyone
 *   retired        an object, with the names of retired replicas as keys
 */
#ifndef DOMAIN_ROSTER_H
#define DOMAIN_ROSTER_H

#include "domain/service.h"
#include "store/key_table.h"

struct roster {
    json_t *state;
    struct stored_key_list keys;
};

/* Starts from the newest stored roster that covers record `start`. Always clear `out`. */
MUST_CHECK remit_status roster_open(struct sql *sql, const struct service *service, int64_t start,
                                    struct roster *out, remit_error *err);
void roster_clear(struct roster *roster);

/* Is the record of the archive that it should start from missing, or not the service's own? */
bool roster_is_lost(const struct roster *roster);

/* Applies the next record. */
MUST_CHECK remit_status roster_apply(struct roster *roster, const json_t *record, remit_error *err);

/* Applies the rest of the log. */
MUST_CHECK remit_status roster_replay_log(struct sql *sql, struct roster *roster, remit_error *err);

/* What is kept of a client, from its description in a record or from client_describe. */
MUST_CHECK remit_status roster_client_summary(const json_t *client, json_t **out, remit_error *err);

/* Is this client old enough to be in an archive that kept no roster? */
bool roster_may_lack(const struct roster *roster, const json_t *facts);

/* The start of the target of a record that retires a replica. Its name follows. */
#define ROSTER_RETIRED "retired the replica "

#endif
