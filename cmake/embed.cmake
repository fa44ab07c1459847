# Run with -P. Writes OUTPUT, a C file that holds each of FILES as {name, bytes, size} in the
# array that HEADER declares. TABLE is that array's struct and name.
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
  "#include \"${HEADER}\"\n${arrays}const struct ${TABLE}[] = {\n${rows}{0}};\n")
