remit_add_module(
  SOURCES budget.c content.c examine.c expected.c file_state.c history.c ignore.c journal.c log.c
    refs.c replaced.c repository.c restore.c session.c settled.c store.c undo.c
  HEADERS content.h file_state.h history.h journal.h store.h undo.h
  PRIVATE_HEADERS budget.h expected.h history_parts.h ignore.h log.h restore.h session.h
    settled.h
  USES sandbox/state)
