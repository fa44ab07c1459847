# The installed tree names no absolute path of its own, so it can be moved.

include(CMakePackageConfigHelpers)

set_target_properties(remit_verify PROPERTIES EXPORT_NAME verify)
set_target_properties(remit_verify_static PROPERTIES EXPORT_NAME verify_static)
set_target_properties(remit_static PROPERTIES EXPORT_NAME static)
set_target_properties(remit_service PROPERTIES EXPORT_NAME service)
set_target_properties(remit_service_static PROPERTIES EXPORT_NAME service_static)
install(TARGETS remit_verify remit_verify_static remit remit_static remit_service remit_service_static
  EXPORT remit)
install(DIRECTORY include/remit TYPE INCLUDE)
install(FILES LICENSE README.md SECURITY.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# The source is not installed, so a link into it becomes a path.
install(CODE [=[
  foreach(page ${CMAKE_INSTALL_MANIFEST_FILES})
    if(page MATCHES "/docs/[^/]*\\.md$")
      file(READ "$ENV{DESTDIR}${page}" text)
      string(REGEX REPLACE "\\[([^][]*)\\]\\(\\.\\./((client|include|server|tests)/[^)]*)\\)"
        "\\1 (`\\2`)" text "${text}")
      file(WRITE "$ENV{DESTDIR}${page}" "${text}")
    endif()
  endforeach()
]=])
install(DIRECTORY examples TYPE DOC
  REGEX "/(CMakeLists.txt|quickstart.sh|install-packages.sh|__pycache__)$" EXCLUDE)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/remit)
install(EXPORT remit NAMESPACE remit:: FILE remit-config.cmake DESTINATION ${package_directory})
write_basic_package_version_file(remit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/remit-config-version.cmake DESTINATION ${package_directory})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name remit-verify remit remit-service)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
