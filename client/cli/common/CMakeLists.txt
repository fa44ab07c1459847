remit_add_module(
  SOURCES command.c inside.c output.c request_flags.c token_io.c toolchain.c toolchain_git.c
    toolchain_git_settings.c toolchain_managers.c toolchain_parts.c
  HEADERS command.h inside.h output.h request_flags.h token_io.h
  PRIVATE_HEADERS toolchain.h toolchain_git.h toolchain_parts.h
  USES git program verify policy/lint sandbox/inner)
