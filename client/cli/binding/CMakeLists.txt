remit_add_module(
  SOURCES confined.c keep.c message.c renewed.c watch.c
  PRIVATE_HEADERS binding.h
  USES cli/remit cli/task
  PROGRAM remit_binding remit-binding main.c HELPER)
