remit_add_module(
  SOURCES bearer.c call.c connect.c grants.c http_call.c login.c oauth.c pages.c sync.c
  HEADERS call.h http_call.h login.h oauth.h pages.h problem.h sync.h
  PRIVATE_HEADERS handle.h
  USES verify/state
  LINKS PkgConfig::CURL)
