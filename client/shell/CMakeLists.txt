remit_add_module(
  SOURCES builtins.c commands.c condition.c directories.c expansion.c grammar.c line.c parser.c
    redirect.c scratch.c variables.c walk.c word.c
  HEADERS commands.h line.h scratch.h steps.h
  PRIVATE_HEADERS parser.h syntax.h walk.h
  USES verify)
