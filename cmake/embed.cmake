# Run with -P. Writes OUTPUT, a C file that holds each of FILES as server/console/assets.h declares.
set(arrays "")
set(rows "")
foreach(file ${FILES})
  get_filename_component(name ${file} NAME)
  string(MAKE_C_IDENTIFIER "file_${name}" array)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}0};\n")
  string(APPEND rows "{\"${name}\", ${array}, sizeof ${array} - 1},\n")
endforeach()
file(WRITE ${OUTPUT}
  "#include \"console/assets.h\"\n${arrays}const struct asset console_assets[] = {\n${rows}{0}};\n")
