cmake_minimum_required(VERSION 3.20)
project(remit VERSION 0.2.0 DESCRIPTION "Capability tokens for AI agents" LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(REMIT_EXAMPLES "Build the examples" ON)
option(REMIT_HARDEN "Compile and link with hardening flags" ON)
option(REMIT_WERROR "Make warnings errors" OFF)
set(REMIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/modules.cmake)
include(cmake/libraries.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CORE REQUIRED IMPORTED_TARGET libmacaroons>=0.3 libsodium jansson>=2.13)
include(cmake/macaroons.cmake)
# http-parser has no pkg-config file.
find_path(HTTP_PARSER_INCLUDE_DIR http_parser.h REQUIRED)
find_library(HTTP_PARSER_LIBRARY http_parser REQUIRED)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(GNUTLS REQUIRED IMPORTED_TARGET gnutls)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.85)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(SERVER REQUIRED IMPORTED_TARGET libmicrohttpd gnutls sqlite3 libpq cjose)

# The build tree is laid out as an installed one, so remit finds its helper the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(REMIT_HELPER_DIRECTORY libexec/remit)

add_subdirectory(client)
add_subdirectory(server)
include(cmake/install.cmake)
include(cmake/package.cmake)

if(REMIT_EXAMPLES OR BUILD_TESTING)
  add_subdirectory(examples)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
