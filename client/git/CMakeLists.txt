remit_add_module(
  SOURCES condition.c config.c read.c repository.c settings.c
  HEADERS config.h read.h repository.h settings.h
  PRIVATE_HEADERS condition.h
  USES scope)
