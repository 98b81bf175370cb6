# The fake driver, for the C tests. fake_nvml.py builds its own, with the symbols a test wants.
file(GLOB fake_nvml_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/driver/*.c)
add_library(fake_nvml SHARED ${fake_nvml_sources})
target_compile_options(fake_nvml PRIVATE -Wno-missing-prototypes)
set_target_properties(fake_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_nvml)
target_link_options(fake_nvml PRIVATE -Wl,-Bsymbolic)
add_dependencies(test_gpu_monitor fake_nvml)
