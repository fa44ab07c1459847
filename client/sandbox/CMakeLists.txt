remit_add_module(
  SOURCES client.c job.c lasting.c protocol.c run.c streams.c
  HEADERS paths.h protocol.h run.h
  PRIVATE_HEADERS client.h job.h streams.h
  USES shell sandbox/state)

# Only libremit links this.
set(images ${CMAKE_CURRENT_BINARY_DIR}/images)
add_custom_command(OUTPUT ${images}/remit-supervisor ${images}/remit-egress
  COMMAND ${CMAKE_COMMAND} -E make_directory ${images}
  COMMAND ${CMAKE_OBJCOPY} --strip-all $<TARGET_FILE:remit_supervisor> ${images}/remit-supervisor
  COMMAND ${CMAKE_OBJCOPY} --strip-all $<TARGET_FILE:remit_egress> ${images}/remit-egress
  DEPENDS remit_supervisor remit_egress VERBATIM)
add_library(helper_images OBJECT images.c)
target_link_libraries(helper_images PRIVATE module_sandbox)
target_compile_definitions(helper_images PRIVATE IMAGE_DIRECTORY="${images}")
set_source_files_properties(images.c PROPERTIES
  OBJECT_DEPENDS "${images}/remit-supervisor;${images}/remit-egress")
