remit_add_module(
  SOURCES access.c approval_routes.c audit_routes.c client_routes.c console_routes.c exchange.c
    freeze_routes.c
    grant_routes.c host_routes.c journal.c login_routes.c metrics.c mint_routes.c paging.c routes.c
  HEADERS exchange.h journal.h metrics.h routes.h
  PRIVATE_HEADERS access.h handlers.h login_routes.h paging.h
  USES console domain service
  LINKS PkgConfig::SERVER)
