# Public test data is read in place, and the tests that need it are skipped without it.
set(REMIT_TEST_DATA ${PROJECT_SOURCE_DIR}/../shared/data CACHE PATH "Public test data")

add_subdirectory(unit)
add_subdirectory(e2e)
add_subdirectory(bench)
add_subdirectory(fuzz)

# Allocations are replaced for the whole process, and file calls for Remit's own code.
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)
add_library(unit_faults OBJECT unit/faults.c unit/faults_disk.c unit/faults_memory.c)
target_link_libraries(unit_faults PUBLIC remit_agent PkgConfig::CHECK)
foreach(call open openat mkostemp read pread write pwrite fsync fdatasync ftruncate flock fstat
    fstatat fchmod mkdir mkdirat link linkat rename renameat stamp_take)
  target_link_options(unit_faults INTERFACE LINKER:--wrap=${call})
endforeach()
foreach(target test_faults_actions test_faults_state test_faults_tokens)
  target_link_libraries(${target} PRIVATE unit_faults)
endforeach()
