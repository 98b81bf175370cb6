# The CLI needs no Python, and the job's Python may lack our package, so these travel inside it.
file(GLOB site_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/site/*.py)
firstfault_embed(supervise_site_files ${site_files})

# Loading the rules again for each input, or each failed allocation, would take nearly all the time.
function(load_rules_once)
  foreach(target IN ITEMS fuzz_run_folder test_supervise_folder)
    if(TARGET ${target})
      target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests/c/supervise/rules_once.c)
      target_link_options(${target} PRIVATE -Wl,--wrap=rules_load,--wrap=rules_destroy)
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL load_rules_once)
