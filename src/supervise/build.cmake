# The CLI needs no Python, and the job's Python may lack our package, so these travel inside it.
file(GLOB site_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/site/*.py)
firstfault_embed(supervise_site_files ${site_files})

# Loading the rules for each input would leave the fuzzer no time for anything else.
if(FIRSTFAULT_FUZZ)
  cmake_language(DEFER CALL target_link_options fuzz_run_folder PRIVATE
                 -Wl,--wrap=rules_load,--wrap=rules_destroy)
endif()
