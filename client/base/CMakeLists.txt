remit_add_module(
  SOURCES base64.c buffer.c clock.c document.c document_parse.c document_write.c error.c file.c
    file_replace.c file_version.c hash.c hash_set.c library.c lock.c number.c password.c secret.c
    secret_find.c text.c tree.c tree_remove.c
  HEADERS base64.h buffer.h clock.h common.h document.h error.h file.h file_version.h hash.h
    hash_set.h lock.h number.h password.h secret.h text.h tree.h trylock.h
  LINKS PkgConfig::CORE Threads::Threads)
target_include_directories(module_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(module_base PRIVATE REMIT_VERSION="${PROJECT_VERSION}")
