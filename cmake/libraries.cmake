# remit_add_libraries(TARGET NAME OBJECTS [NEEDS ...])
#
# Makes libNAME.so as TARGET and libNAME.a as TARGET_static, from an object library and whatever it
# uses of the internal archive. Both show only the remit_* symbols.
function(remit_add_libraries target name objects)
  cmake_parse_arguments(PARSE_ARGV 3 ARG "" "" NEEDS)
  add_library(${target} SHARED $<TARGET_OBJECTS:${objects}>)
  target_link_libraries(${target} PRIVATE remit_internal ${ARG_NEEDS})
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN
    LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

  # Hidden symbols of an archive still clash with a program's own, unless they are made local.
  set(merged ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${merged}
    COMMAND ${CMAKE_LINKER} -r -o ${merged} $<TARGET_OBJECTS:${objects}> $<TARGET_FILE:remit_internal>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged}
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}> remit_internal
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target}_static STATIC ${merged})
  set_target_properties(${target}_static PROPERTIES
    LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

  foreach(library ${target} ${target}_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME ${name})
    target_include_directories(${library} INTERFACE
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endforeach()
endfunction()
