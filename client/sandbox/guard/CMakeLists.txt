remit_add_module(
  SOURCES exemptions.c guard.c inert_config.c inert_files.c inert_url.c replaced_links.c
    trees.c
  HEADERS guard.h
  PRIVATE_HEADERS judge.h
  USES sandbox/undo)
