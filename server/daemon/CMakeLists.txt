remit_add_module(
  SOURCES background.c census.c
  PRIVATE_HEADERS background.h census.h
  USES listener sandbox/state webhook
  PROGRAM remitd remitd main.c)
