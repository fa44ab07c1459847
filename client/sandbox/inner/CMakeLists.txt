remit_add_module(
  SOURCES call.c refusals.c session.c tool.c
  HEADERS call.h refusals.h session.h tool.h
  USES sandbox)
