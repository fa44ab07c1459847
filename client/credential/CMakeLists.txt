remit_add_module(
  SOURCES cache.c fetch.c
  HEADERS cache.h fetch.h
  USES program verify)
