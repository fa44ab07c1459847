remit_add_module(
  SOURCES bridge.c events.c headers.c mirror.c transfer.c
  PRIVATE_HEADERS bridge.h events.h headers.h mirror.h transfer.h
  USES credential adapters/mcp
  LINKS PkgConfig::CURL
  PROGRAM remit_mcp_http remit-mcp-http main.c HELPER)
