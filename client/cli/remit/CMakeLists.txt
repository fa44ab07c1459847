remit_add_module(
  SOURCES attenuate.c changes.c changes_diff.c check.c credential.c discharge.c doctor.c hook.c
    hook_scratch.c hook_undo.c inspect.c mcp.c run.c runs_later.c scope.c task_history.c tool.c undo.c why.c
  PRIVATE_HEADERS hook_scratch.h hook_undo.h task_history.h
  USES credential sandbox/runtime sandbox/undo adapters/hook adapters/mcp cli/common
  PROGRAM remit_cli remit main.c)
