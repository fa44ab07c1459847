remit_add_module(
  SOURCES guard.c
  HEADERS guard.h
  USES sandbox/undo)
