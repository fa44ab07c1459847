remit_add_module(
  SOURCES authority.c dns.c exchange.c http.c http_body.c inspect.c proxy.c route.c scrub.c
    stream.c supervisor.c tls.c
  PRIVATE_HEADERS authority.h dns.h exchange.h host.h http.h inspect.h proxy.h route.h scrub.h
    stream.h supervisor.h tls.h
  USES program scope
  LINKS ${HTTP_PARSER_LIBRARY} PkgConfig::GNUTLS
  PROGRAM remit_egress remit-egress main.c HELPER)
target_include_directories(module_egress SYSTEM PRIVATE ${HTTP_PARSER_INCLUDE_DIR})
remit_add_filter(remit_egress filter_rules.c)
