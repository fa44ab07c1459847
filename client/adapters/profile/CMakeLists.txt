file(GLOB rows CONFIGURE_DEPENDS rows/*.json)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_custom_command(OUTPUT rows.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${rows}" -DOUTPUT=rows.c -DHEADER=adapters/profile/row.h
    "-DTABLE=row_file built_in_rows" -P ${embed}
  DEPENDS ${rows} ${embed}
  VERBATIM)

remit_add_module(
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/rows.c expand.c formats.c lasting_data.c model.c
    private_home.c profile.c row.c toml.c
  HEADERS formats.h lasting_data.h profile.h
  PRIVATE_HEADERS parts.h row.h
  USES shell verify)
