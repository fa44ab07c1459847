remit_add_module(
  SOURCES agent.c agent_key.c agent_notice.c agent_project.c agent_renewal.c agent_scope.c
    approvals.c audit.c audit_verify.c authorize.c client.c enroll.c freeze.c grant_tree.c
    grants.c login.c login_device.c
    harness_calls.c issuer_keys.c json_position.c keys.c mint.c policy.c policy_lint.c remote.c
    revoke.c subject_token.c suggest.c
    sync.c task.c task_allow.c task_command.c task_hold_claude.c task_hold_codex.c
    task_hold_gemini.c task_launch.c task_life.c task_state.c task_summary.c task_trial.c
  HEADERS harness_calls.h
  PRIVATE_HEADERS agent_key.h agent_notice.h agent_project.h agent_renewal.h agent_scope.h
    audit_verify.h grant_tree.h grants.h issuer_keys.h json_position.h mint.h policy_lint.h
    login_device.h remote.h subject_token.h task_allow.h
    task_hold.h task_launch.h task_life.h task_state.h task_summary.h
  USES policy/diff policy/suggest sandbox sandbox/undo service adapters/hook adapters/authorize
    adapters/profile credential cli/common
  LINKS PkgConfig::MICROHTTPD
  PROGRAM remit_remote remit-remote main.c HELPER)
