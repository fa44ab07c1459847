remit_add_module(
  SOURCES cache.c command_check.c fetch.c
  HEADERS cache.h command_check.h fetch.h
  USES program verify)
