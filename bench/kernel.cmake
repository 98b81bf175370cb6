# The yardstick of bench/kernel.py, which finds it beside the CLI.
add_library(plain_read MODULE ${CMAKE_CURRENT_LIST_DIR}/plain_read.c)
target_link_libraries(plain_read PRIVATE firstfault_internal)
set_target_properties(plain_read PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
