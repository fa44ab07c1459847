remit_add_module(
  SOURCES forwarded.c
  HEADERS forwarded.h
  USES verify)
