remit_add_module(
  SOURCES config.c
  HEADERS config.h repository.h settings.h
  USES scope)
