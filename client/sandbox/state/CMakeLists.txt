remit_add_module(
  SOURCES change.c holder_record.c holders.c line_directory.c placeholder.c published.c
    succession.c token_directory.c tools.c
  HEADERS change.h holders.h line_directory.h placeholder.h published.h succession.h
    token_directory.h tools.h
  USES program verify)
