remit_add_module(
  SOURCES journal.c
  HEADERS journal.h
  USES sandbox/state)
