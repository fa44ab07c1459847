remit_add_module(
  SOURCES arrange.c baseline.c etc.c etc_layers.c etc_mount.c etc_rules.c excepted.c fixed.c git.c
    git_settings.c home.c links.c pins.c search.c search_path.c users.c view.c walk.c
  HEADERS baseline.h view.h
  PRIVATE_HEADERS excepted.h baseline_parts.h git.h walk.h
  USES sandbox)
