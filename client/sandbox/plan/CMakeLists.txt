remit_add_module(
  SOURCES arrange.c baseline.c fixed.c git.c pins.c search.c view.c
  HEADERS baseline.h view.h
  USES sandbox)
