remit_add_module(
  SOURCES mint.c remote.c subject_token.c
  HEADERS mint.h remote.h subject_token.h
  USES service cli/common)
