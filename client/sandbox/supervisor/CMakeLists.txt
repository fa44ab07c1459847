remit_add_module(
  SOURCES broker.c broker_remit.c caller.c command.c connection.c dial.c environment.c holder.c
    names.c network.c plan.c publish.c receipts.c renewal.c request.c requests.c sandbox.c scratch.c
    tool.c trust.c upstream.c watch.c
  PRIVATE_HEADERS broker.h caller.h environment.h network.h receipts.h request.h sandbox.h scratch.h
  USES credential sandbox/changes sandbox/inner
  PROGRAM remit_supervisor remit-supervisor main.c HELPER)
