# Debian's own interpreter is the one that sees Debian's pytest and pymacaroons.
find_program(REMIT_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB modules CONFIGURE_DEPENDS */test_*.py)
foreach(module ${modules})
  get_filename_component(name ${module} NAME_WE)
  string(REPLACE test_ e2e. name ${name})
  add_test(NAME ${name} COMMAND ${REMIT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${module})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200 ENVIRONMENT
    "REMIT_BUILD_DIR=${PROJECT_BINARY_DIR};REMIT_TEST_DATA=${REMIT_TEST_DATA};REMIT_SANITIZE=${REMIT_SANITIZE}")
  remit_label_by_folder(${name} ${module})
endforeach()

# The suites that take a few seconds each. With the unit tests, keep them to about a minute.
set(quick by_name canonical causes compat docs egress_work gates guides hook hook_install hook_work
  layers live_policy main_job mcp_protocol nfs odd_names operation pins policy_tools process_paths
  receipts redaction registered shipped_scopes task upgrade)
list(TRANSFORM quick PREPEND e2e.)
set_property(TEST ${quick} APPEND PROPERTY LABELS quick)

# The longest start first, so that none is left to run alone at the end.
set(long install agent_harnesses everyday_tools team_console hooked_work hooked_starts console
  containment run_work sandbox_denies git_guard races completeness webhooks revocation)
list(TRANSFORM long PREPEND e2e.)
set_property(TEST ${long} PROPERTY COST 100)

if(REMIT_SANITIZE)
  set(left_out
    # These take minutes, for code that everyday_files, git_guard and twin_trees run.
    everyday_tools everyday_git races sandbox_property
    # These spend their time in a browser, a compiler or a benchmark, whose calls others make too.
    console team_console approval_console containment macaroons_api older_verifier
    # The injector replaces the allocator, and has not been fitted to a sanitizer's.
    faults_changes faults_egress faults_inner faults_launch faults_renewal)
  list(TRANSFORM left_out PREPEND e2e.)
  set_property(TEST ${left_out} PROPERTY DISABLED ON)
endif()

add_library(injector MODULE faults/injector.c faults/injector_calls.c)
foreach(preload shim nfs intruder)
  add_library(${preload} MODULE ${preload}.c)
endforeach()
foreach(preload shim nfs intruder injector)
  target_compile_options(${preload} PRIVATE -fno-sanitize=all)
  target_link_options(${preload} PRIVATE -fno-sanitize=all)
  set_target_properties(${preload} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

# A program, because Python cannot load a library that was built with a sanitizer.
add_executable(e2e_driver driver.c)
target_link_libraries(e2e_driver PRIVATE remit::service)
# Its copy, which another user runs, must find the libraries that were copied with it.
set_target_properties(e2e_driver PROPERTIES BUILD_RPATH "$ORIGIN/../lib"
  OUTPUT_NAME driver RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(shell_steps shell_steps.c)
target_link_libraries(shell_steps PRIVATE remit_internal)
set_target_properties(shell_steps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# No sanitizer: one races on purpose, and each runs where a leak check could not trace it.
foreach(program racer naive_supervisor)
  add_executable(${program} ${program}.c)
  target_compile_options(${program} PRIVATE -fno-sanitize=all -pthread)
  target_link_options(${program} PRIVATE -fno-sanitize=all -pthread)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

add_executable(checker checker.c)
target_link_libraries(checker PRIVATE remit::remit)
set_target_properties(checker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
