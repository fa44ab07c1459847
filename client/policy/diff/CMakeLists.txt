remit_add_module(
  SOURCES diff.c probe.c probe_env.c probe_exec.c probe_http.c probe_net.c probe_path.c
    probe_tool.c
  HEADERS diff.h
  PRIVATE_HEADERS probe.h
  USES policy/lint)
