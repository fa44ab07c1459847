remit_add_module(
  SOURCES deliver.c event.c post.c queue.c receiver.c signature.c
  HEADERS deliver.h queue.h receiver.h signature.h
  PRIVATE_HEADERS event.h post.h
  USES service transport
  LINKS PkgConfig::SERVER)
