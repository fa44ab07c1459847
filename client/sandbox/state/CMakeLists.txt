remit_add_module(
  SOURCES holders.c placeholder.c token_directory.c tools.c
  HEADERS change.h holders.h placeholder.h token_directory.h tools.h
  USES program verify)
