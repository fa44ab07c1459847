remit_add_module(
  SOURCES fetch.c
  HEADERS fetch.h
  USES program verify)
