remit_add_module(
  SOURCES listener.c
  HEADERS listener.h
  USES scope)
