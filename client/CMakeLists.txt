# From the bottom up: a folder uses only those before it.
foreach(folder
    base program scope listener token git verify/state verify credential shell policy policy/lint
    policy/diff policy/suggest egress sandbox/state sandbox/undo sandbox/guard sandbox sandbox/inner
    sandbox/plan sandbox/runtime sandbox/changes sandbox/supervisor service adapters adapters/hook
    adapters/mcp adapters/mcp/http adapters/authorize adapters/profile cli/common cli/remit
    cli/request cli/task cli/admin cli/remote cli/shim cli/binding)
  add_subdirectory(${folder})
endforeach()
add_dependencies(remit_cli remit_remote remit_mcp_http remit_shim remit_supervisor remit_egress)

set(verifier base scope token git verify/state verify)
set(core PkgConfig::CORE Threads::Threads)
remit_add_libraries(remit_verify remit-verify HEADERS verify.h USES ${verifier} LINKS ${core})
remit_add_libraries(remit remit HEADERS verify.h remit.h
  USES ${verifier} program shell sandbox/state sandbox OBJECTS helper_images LINKS ${core})
remit_add_libraries(remit_service remit-service HEADERS service.h
  USES ${verifier} service LINKS ${core} PkgConfig::CURL)

target_link_libraries(remit_verify_static INTERFACE ${CORE_LIBRARIES})
target_link_libraries(remit_static INTERFACE ${CORE_LIBRARIES})
target_link_libraries(remit_service INTERFACE remit)
target_link_libraries(remit_service_static INTERFACE remit_static ${CURL_LIBRARIES})
add_library(remit::verify ALIAS remit_verify)
add_library(remit::remit ALIAS remit)
add_library(remit::service ALIAS remit_service)

add_subdirectory(node/addon)
add_dependencies(remit_cli remit_binding remit_node)
