remit_add_module(
  SOURCES acceptor.c certificate.c connections.c dispatch.c head.c limits.c linger.c quota.c send.c
    server.c tls.c
  HEADERS acceptor.h certificate.h connections.h dispatch.h limits.h server.h tls.h
  PRIVATE_HEADERS head.h linger.h quota.h send.h
  USES api program
  LINKS PkgConfig::SERVER)
