remit_add_module(
  SOURCES alive.c anchor.c cache.c check.c context.c decision.c decision_net.c deny_targets.c
    devices.c files.c load.c pin.c receipt.c registered.c removal.c resolve.c runs_later.c
    runs_later_git.c runs_later_links.c runs_later_named.c token.c transfer.c typed.c verifier.c
  HEADERS anchor.h context.h decision.h deny_targets.h devices.h pin.h receipt.h registered.h resolve.h
    runs_later.h transfer.h typed.h verifier.h
  PRIVATE_HEADERS cache.h private.h runs_later_parts.h
  USES git verify/state)
