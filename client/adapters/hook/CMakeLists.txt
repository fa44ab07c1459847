remit_add_module(
  SOURCES globs.c harnesses.c hidden.c hidden_links.c hook.c ignored.c own_files.c patch.c
    patch_line.c paths.c search.c self_test.c session.c settings.c shell.c staging.c tools.c
    user_file.c web.c
  HEADERS hook.h session.h settings.h
  PRIVATE_HEADERS globs.h hidden.h hidden_links.h ignored.h own_files.h user_file.h
  USES program shell sandbox/state adapters)
