remit_add_module(
  SOURCES address.c api_key.c change_list.c credentials.c credentials_write.c feed.c home.c
    home_write.c key_set.c key_set_write.c registry.c registry_write.c revocations.c
    revocations_write.c spool.c spool_changes.c spool_pack.c spool_ship.c uses.c
  HEADERS address.h api_key.h change_list.h credentials.h feed.h home.h key_set.h registry.h
    revocations.h spool.h uses.h
  PRIVATE_HEADERS revocations_format.h spool_files.h spool_pack.h
  USES token)
