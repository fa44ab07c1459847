remit_add_module(
  SOURCES confined.c keep.c message.c renewed.c
  PRIVATE_HEADERS binding.h
  USES cli/remit cli/remote
  PROGRAM remit_binding remit-binding main.c HELPER)
