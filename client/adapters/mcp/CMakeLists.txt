remit_add_module(
  SOURCES arguments.c batch.c link.c methods.c proxy.c relay.c remote.c review.c server.c session.c
  HEADERS link.h methods.h proxy.h remote.h review.h server.h
  PRIVATE_HEADERS arguments.h
  USES credential sandbox/inner adapters)
