# Every vector kernel is compared with the reference: natively where this CPU can run it, AVX-512
# also through SIMDe, and NEON under qemu.
set(tensor ${PROJECT_SOURCE_DIR}/src/tensor)
set(comparison ${CMAKE_CURRENT_LIST_DIR}/compare_kernels.c)
foreach(name format dispatch portable avx2 avx512 neon)
  list(APPEND kernel_sources ${tensor}/${name}.c)
endforeach()

function(add_kernel_test name)
  add_test(NAME test_tensor_${name} COMMAND ${ARGN})
  set_tests_properties(test_tensor_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

function(skip_kernel_test name reason)
  add_kernel_test(${name} sh -c "echo 'skipped: ${reason}' && exit 77")
endfunction()

add_executable(compare_kernels ${comparison})
target_link_libraries(compare_kernels PRIVATE firstfault_internal)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_kernel_test(neon compare_kernels neon)
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
add_kernel_test(avx2 compare_kernels avx2)
add_kernel_test(avx512 compare_kernels avx512)

find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(SIMDE_INCLUDE_DIR)
  add_library(avx512_simde OBJECT ${tensor}/avx512.c)
  target_include_directories(avx512_simde PRIVATE include src ${CMAKE_CURRENT_LIST_DIR}/simde)
  target_include_directories(avx512_simde SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
  target_compile_options(avx512_simde PRIVATE -O1 -Wno-psabi -fwrapv -fno-sanitize=all)
  # The linker takes avx512_kernel from this object, and so leaves the library's own in its archive.
  add_executable(compare_kernels_simde ${comparison})
  target_link_libraries(compare_kernels_simde PRIVATE avx512_simde firstfault_internal)
  add_kernel_test(avx512_simde compare_kernels_simde avx512)
else()
  skip_kernel_test(avx512_simde "needs libsimde-dev")
endif()

find_program(AARCH64_GCC aarch64-linux-gnu-gcc)
find_program(QEMU_AARCH64 NAMES qemu-aarch64 qemu-aarch64-static)
if(AARCH64_GCC AND QEMU_AARCH64)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/compare_kernels_aarch64)
  file(GLOB kernel_headers ${tensor}/*.h)
  add_custom_command(OUTPUT ${program} VERBATIM
    COMMAND ${AARCH64_GCC} -std=c11 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror -static
            -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src
            ${comparison} ${kernel_sources} -lm -o ${program}
    DEPENDS ${comparison} ${kernel_sources} ${kernel_headers})
  add_custom_target(compare_kernels_neon ALL DEPENDS ${program})
  add_kernel_test(neon_qemu ${QEMU_AARCH64} ${program} neon)
else()
  skip_kernel_test(neon_qemu "needs gcc-aarch64-linux-gnu and qemu-user")
endif()
