add_library(fuzz_support OBJECT fuzz.c grant.c)
target_link_libraries(fuzz_support PUBLIC remit_internal)
target_link_options(fuzz_support INTERFACE
  LINKER:--wrap=clock_now,--wrap=file_version_read,--wrap=fsync,--wrap=getpwnam_r)

# With REMIT_FUZZ the main function is libFuzzer's. Either one runs the files that it is given.
if(REMIT_FUZZ)
  set(main -fsanitize=fuzzer)
else()
  set(main fuzz_replay)
  add_library(fuzz_replay OBJECT replay.c)
  target_link_libraries(fuzz_replay PRIVATE remit_internal)
endif()
add_custom_target(fuzzers)

file(GLOB modules CONFIGURE_DEPENDS fuzz_*.c)
foreach(module ${modules})
  get_filename_component(target ${module} NAME_WE)
  string(REPLACE fuzz_ "" name ${target})
  add_executable(${target} ${module})
  target_link_libraries(${target} PRIVATE fuzz_support ${main})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(fuzzers ${target})
  file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
  add_test(NAME fuzz.${name} COMMAND ${target} ${seeds})
endforeach()

target_link_libraries(fuzz_host PRIVATE PkgConfig::CURL)
target_link_libraries(fuzz_url_path PRIVATE PkgConfig::CURL)
target_link_options(fuzz_proxy PRIVATE LINKER:--wrap=getaddrinfo,--wrap=freeaddrinfo,--wrap=connect
  LINKER:--wrap=pthread_create,--wrap=pthread_join)
