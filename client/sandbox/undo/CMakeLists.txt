remit_add_module(
  SOURCES budget.c content.c file_state.c hash_set.c ignore.c journal.c log.c session.c settled.c
    store.c
  HEADERS content.h file_state.h journal.h store.h
  PRIVATE_HEADERS budget.h hash_set.h ignore.h log.h session.h settled.h
  USES sandbox/state)
