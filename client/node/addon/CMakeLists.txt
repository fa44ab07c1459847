# Node-API is a stable ABI, so the addon is built with Remit and needs no Node to build. The npm
# package loads it from the installation, and so has no install script.
add_library(remit_node MODULE addon.c files.c values.c addon.h node_abi.h)
target_link_libraries(remit_node PRIVATE remit)
file(RELATIVE_PATH lib_from_helpers ${CMAKE_INSTALL_PREFIX}/${REMIT_HELPER_DIRECTORY}
  ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(remit_node PROPERTIES PREFIX "" OUTPUT_NAME remit SUFFIX .node
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${REMIT_HELPER_DIRECTORY}
  BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN/${lib_from_helpers})
install(TARGETS remit_node DESTINATION ${REMIT_HELPER_DIRECTORY})
