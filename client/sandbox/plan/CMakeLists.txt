remit_add_module(
  SOURCES arrange.c baseline.c git.c pins.c search.c view.c
  HEADERS view.h
  USES sandbox)
