remit_add_module(
  SOURCES agent.c agent_key.c agent_notice.c agent_project.c agent_renewal.c agent_scope.c
    harness_calls.c task.c task_allow.c task_approval.c task_command.c task_hold_claude.c
    task_hold_codex.c task_hold_gemini.c task_launch.c task_life.c task_state.c
    task_summary.c task_trial.c
  HEADERS harness_calls.h task_life.h task_state.h
  PRIVATE_HEADERS agent_key.h agent_notice.h agent_project.h agent_renewal.h agent_scope.h
    task_allow.h task_approval.h task_hold.h task_launch.h task_summary.h
  USES sandbox sandbox/undo adapters/hook adapters/profile credential cli/request)
