remit_add_module(
  SOURCES claims.c discovery.c issuers.c jwt.c proof.c
  HEADERS claims.h issuers.h jwt.h proof.h
  PRIVATE_HEADERS discovery.h
  USES policy service
  LINKS PkgConfig::SERVER Threads::Threads)
