remit_add_module(
  SOURCES attach.c command.c commands.c filter.c freezer.c graft.c graft_mount.c init.c landlock.c
    masks.c namespaces.c probe.c root.c spawner.c update.c
  HEADERS attach.h graft.h namespaces.h probe.h runtime.h update.h
  PRIVATE_HEADERS commands.h filter.h steps.h
  USES sandbox/plan)
remit_add_filter(module_sandbox_runtime filter_rules.c)
