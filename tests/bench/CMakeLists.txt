# speed.py runs these. They are built with the tests, so that they keep compiling.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(calls calls.c)
target_link_libraries(calls PRIVATE remit_internal)
add_executable(guarded guarded.c)
target_link_libraries(guarded PRIVATE remit::remit)
add_executable(empty empty.c)
add_executable(interrupted interrupted.c)
add_executable(writer writer.c)
target_link_libraries(writer PRIVATE remit::remit)
