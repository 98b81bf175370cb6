# firstfault_embed(NAME FILE...) compiles files into the library, as
#   const embedded_file NAME[];  /* ends with a NULL name; see src/base/embedded.h */
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(firstfault_embed name)
    set(output ${PROJECT_BINARY_DIR}/embedded/${name}.c)
    add_custom_command(OUTPUT ${output} VERBATIM
      COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DOUTPUT=${output} "-DFILES=${ARGN}"
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
    target_sources(firstfault_objects PRIVATE ${output})
  endfunction()
  return()
endif()

set(arrays "")
set(rows "")
foreach(path IN LISTS FILES)
  get_filename_component(file_name ${path} NAME)
  string(MAKE_C_IDENTIFIER "file_${file_name}" array)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND arrays "static const char ${array}[] = \"${bytes}\";\n")
  string(APPEND rows "    {\"${file_name}\", ${array}, sizeof ${array} - 1},\n")
endforeach()
file(WRITE ${OUTPUT}
     "#include \"base/embedded.h\"\n${arrays}const embedded_file ${NAME}[] = {\n${rows}    {0}};\n")
