remit_add_module(
  SOURCES globs.c harnesses.c hidden.c hook.c patch.c paths.c search.c self_test.c session.c
    settings.c shell.c tools.c user_file.c web.c
  HEADERS hook.h session.h settings.h
  PRIVATE_HEADERS globs.h hidden.h user_file.h
  USES program shell adapters)
