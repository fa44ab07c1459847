/* The stop switch: a freeze revokes all of a user's or everyone's grants, and refuses new ones. */
#ifndef DOMAIN_FREEZES_H
#define DOMAIN_FREEZES_H

#include "domain/revocations.h"
#include "oidc/proof.h"
#include "store/freeze_table.h"

/* `user` may be FREEZE_ALL. A repeat changes nothing, and gives the first freeze. */
MUST_CHECK remit_status freeze_begin(struct revoke_context *context, const char *user,
                                     struct freeze *out, remit_error *err);

/* What was revoked stays so. REMIT_NOT_FOUND if there is no such freeze. */
MUST_CHECK remit_status freeze_end(struct sql *sql, const struct service *service, const char *user,
                                   const char *by, remit_error *err);

/* REMIT_DENIED if nothing may be minted for `user`. */
MUST_CHECK remit_status freeze_check(struct sql *sql, const char *user, remit_error *err);

/*
 * REMIT_DENIED if a freeze names this person, who could else thaw it, or make a key that can. A
 * freeze of everyone does not count, since someone must end it.
 */
MUST_CHECK remit_status freeze_check_admin(struct sql *sql, const struct proof *admin,
                                           remit_error *err);

/* A row as the API shows it, with the hosts that have not heard of it. */
MUST_CHECK remit_status freeze_describe(struct sql *sql, const struct service *service,
                                        const struct freeze *freeze, json_t **out,
                                        remit_error *err);

#endif
