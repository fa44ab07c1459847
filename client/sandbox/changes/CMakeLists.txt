remit_add_module(
  SOURCES bind.c calls.c changes.c exclusion.c exec.c hidden.c listener.c locate.c metadata.c names.c
    open.c permit.c places.c refusal.c rescan.c stand_in.c thread.c
  HEADERS changes.h
  PRIVATE_HEADERS call.h places.h state.h thread.h
  USES sandbox/guard sandbox/runtime)
