remit_add_module(
  SOURCES attach.c command.c filter.c freezer.c init.c landlock.c masks.c namespaces.c
    probe.c root.c update.c
  HEADERS attach.h namespaces.h probe.h runtime.h update.h
  PRIVATE_HEADERS filter.h steps.h
  USES sandbox/plan)
remit_add_filter(module_sandbox_runtime filter_rules.c)
