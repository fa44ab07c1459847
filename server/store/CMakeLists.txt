remit_add_module(
  SOURCES approval_table.c cause.c client_table.c closure_table.c connect.c feed_table.c
    freeze_table.c grant_search.c grant_table.c host_table.c key_table.c log_pack.c log_table.c
    log_writer.c postgres.c query.c row.c schema.c service_table.c sql.c sqlite.c store.c
    summary_table.c webhook_table.c
  HEADERS approval_table.h cause.h client_table.h closure_table.h connect.h feed_table.h fields.h
    freeze_table.h grant_table.h host_table.h key_table.h log_pack.h log_table.h log_writer.h
    query.h row.h service_table.h sql.h sqlite.h store.h summary_table.h webhook_table.h
  PRIVATE_HEADERS grant_search.h schema.h
  USES base
  LINKS PkgConfig::SERVER Threads::Threads)
