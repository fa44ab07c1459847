remit_add_module(
  SOURCES approvals.c audit.c audit_verify.c client.c freeze.c grant_tree.c grants.c issuer_keys.c
    json_position.c keys.c policy.c policy_lint.c revoke.c suggest.c
  PRIVATE_HEADERS audit_verify.h grant_tree.h grants.h issuer_keys.h json_position.h policy_lint.h
  USES policy/diff policy/suggest cli/request)
