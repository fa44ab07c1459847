remit_add_module(
  SOURCES local_sandboxes.c mint.c remote.c subject_token.c
  HEADERS local_sandboxes.h mint.h remote.h subject_token.h
  USES sandbox service cli/common)
