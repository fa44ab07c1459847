remit_add_module(
  SOURCES broker.c caller.c command.c connection.c dial.c environment.c holder.c network.c
    receipts.c sandbox.c scratch.c tool.c upstream.c watch.c
  PRIVATE_HEADERS broker.h caller.h environment.h network.h receipts.h sandbox.h scratch.h watch.h
  USES sandbox/changes
  PROGRAM remit_supervisor remit-supervisor main.c HELPER)
