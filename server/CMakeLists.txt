file(GLOB sources CONFIGURE_DEPENDS http/*.c store/*.c)
add_library(remit_server STATIC clients.c grants.c service.c ${sources})
target_include_directories(remit_server PUBLIC .)
target_link_libraries(remit_server PUBLIC remit_internal PkgConfig::SERVER Threads::Threads)

add_executable(remitd main.c)
target_link_libraries(remitd PRIVATE remit_server)
