file(GLOB assets CONFIGURE_DEPENDS *.html *.css *.js *.svg)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_custom_command(OUTPUT assets.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -DOUTPUT=assets.c -DHEADER=console/assets.h
    "-DTABLE=asset console_assets" -P ${embed}
  DEPENDS ${assets} ${embed}
  VERBATIM)

remit_add_module(
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/assets.c
  HEADERS assets.h)
