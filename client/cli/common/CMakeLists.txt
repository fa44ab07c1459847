remit_add_module(
  SOURCES command.c inside.c outcome.c output.c request_flags.c token_io.c toolchain.c toolchain_git.c
    toolchain_git_settings.c toolchain_managers.c toolchain_parts.c
  HEADERS command.h inside.h outcome.h output.h request_flags.h token_io.h toolchain.h toolchain_parts.h
  PRIVATE_HEADERS toolchain_git.h
  USES git program verify policy/lint sandbox/inner)
