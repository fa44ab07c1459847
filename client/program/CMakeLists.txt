remit_add_module(
  SOURCES channel.c child.c confine.c helper.c installation.c options.c packet.c process.c
    thread.c
  HEADERS channel.h child.h confine.h egress_protocol.h filter_compiler.h helper.h installation.h
    options.h packet.h process.h
    thread.h
  USES base)
target_compile_definitions(module_program
  PUBLIC REMIT_HELPER_DIRECTORY="${REMIT_HELPER_DIRECTORY}"
  PRIVATE REMIT_LIBDIR="${CMAKE_INSTALL_LIBDIR}")

add_library(filter_compiler OBJECT filter_compiler.c)
target_link_libraries(filter_compiler PUBLIC module_program PkgConfig::SECCOMP)

# Adds to TARGET the seccomp filters that RULES describe. See filter_compiler.h.
function(remit_add_filter target rules)
  set(compiler ${target}_filter_compiler)
  add_executable(${compiler} ${rules})
  target_include_directories(${compiler} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  target_link_libraries(${compiler} PRIVATE filter_compiler)
  set_target_properties(${compiler} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_command(OUTPUT compiled_filter.c
    COMMAND ${compiler} compiled_filter.new
    COMMAND ${CMAKE_COMMAND} -E rename compiled_filter.new compiled_filter.c
    DEPENDS ${compiler} VERBATIM)
  target_sources(${target} PRIVATE compiled_filter.c)
endfunction()
