/* The `type` of each refusal that a harness acts on. Every other problem is "about:blank". */
#ifndef SERVICE_PROBLEM_H
#define SERVICE_PROBLEM_H

#define PROBLEM_MAX_TTL "urn:remit:max-ttl"
#define PROBLEM_REFUSED "urn:remit:refused" /* by an approver */
#define PROBLEM_REVOKED "urn:remit:revoked" /* also by a freeze */

#endif
