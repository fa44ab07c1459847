remit_add_module(
  SOURCES approvals.c caller.c change_counts.c changes.c clients.c follow.c freezes.c grants.c
    hosts.c keyring.c local_host.c log.c log_check.c log_search.c log_summary.c log_tally.c
    log_verify.c mint.c reach.c renewal.c replica.c revocations.c roster.c roster_check.c
    silent_hosts.c staleness.c startup.c usage.c
  HEADERS approvals.h caller.h clients.h follow.h freezes.h grants.h hosts.h keyring.h
    local_host.h log.h log_check.h log_search.h log_summary.h log_tally.h log_verify.h mint.h
    reach.h renewal.h replica.h revocations.h roster.h service.h silent_hosts.h staleness.h
    startup.h usage.h
  PRIVATE_HEADERS change_counts.h changes.h roster_check.h
  USES issue oidc policy/lint store)
