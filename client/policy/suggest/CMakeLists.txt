remit_add_module(
  SOURCES needs.c scope.c written.c
  HEADERS suggest.h
  PRIVATE_HEADERS written.h
  USES shell)
