# The CLI writes its own man page and completion, so a cross build has none.
function(install_manuals data_folder)
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  add_custom_command(TARGET firstfault_cli POST_BUILD
    COMMAND firstfault_cli --man > firstfault.1
    COMMAND firstfault_cli --completion bash > firstfault.bash
    COMMAND firstfault_cli --completion fish > firstfault.fish)
  install(FILES ${PROJECT_BINARY_DIR}/firstfault.1 DESTINATION ${data_folder}/man/man1)
  install(FILES ${PROJECT_BINARY_DIR}/firstfault.bash RENAME firstfault
          DESTINATION ${data_folder}/bash-completion/completions)
  install(FILES ${PROJECT_BINARY_DIR}/firstfault.fish
          DESTINATION ${data_folder}/fish/vendor_completions.d)
endfunction()

if(SKBUILD)
  install(TARGETS firstfault_extension DESTINATION firstfault)
  install(TARGETS firstfault_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install_manuals(${SKBUILD_DATA_DIR}/share)
elseif(NOT FIRSTFAULT_SANITIZE)
  file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_PREFIX})
  configure_file(cmake/firstfault.pc.in firstfault.pc @ONLY)
  install(TARGETS firstfault firstfault_cli)
  install(FILES include/firstfault.h TYPE INCLUDE)
  install(FILES ${PROJECT_BINARY_DIR}/firstfault.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  install_manuals(${CMAKE_INSTALL_DATADIR})
endif()
