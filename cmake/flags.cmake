# Language, warnings, hardening and sanitizers, for everything in the tree.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(CheckPIESupported)
check_pie_supported()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
  -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  # Tables and requests leave their later fields zero on purpose.
  -Wno-missing-field-initializers
  -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
add_link_options(LINKER:--as-needed,--gc-sections)
if(REMIT_WERROR)
  add_compile_options(-Werror)
endif()

if(REMIT_HARDEN)
  include(CheckCCompilerFlag)
  add_compile_options(-fstack-protector-strong)
  foreach(flag -fstack-clash-protection -fcf-protection=full -mbranch-protection=standard)
    string(MAKE_C_IDENTIFIER "HAVE${flag}" supported)
    check_c_compiler_flag("-Werror ${flag}" ${supported})
    if(${supported})
      add_compile_options(${flag})
    endif()
  endforeach()
  add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)
  # Fortification needs the optimiser, and hides calls from the sanitizers.
  if(NOT CMAKE_BUILD_TYPE STREQUAL Debug AND NOT REMIT_SANITIZE)
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
  endif()
endif()

if(REMIT_SANITIZE)
  add_compile_options(-fsanitize=${REMIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${REMIT_SANITIZE})
endif()

option(REMIT_FUZZ "Instrument for libFuzzer, and link the fuzz targets with it; needs clang" OFF)
if(REMIT_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

option(REMIT_COVERAGE "Count the lines that run, for gcov" OFF)
if(REMIT_COVERAGE)
  # gcov must find the sources, so this undoes the map above.
  add_compile_options(--coverage -fprofile-update=atomic
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=${PROJECT_SOURCE_DIR})
  add_link_options(--coverage)
endif()
