remit_add_module(
  SOURCES condition.c config.c ignore.c index.c keys.c read.c repository.c rewrite.c settings.c
  HEADERS condition.h config.h ignore.h index.h keys.h read.h repository.h rewrite.h settings.h
  USES scope)
