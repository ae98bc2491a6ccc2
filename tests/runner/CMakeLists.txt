# A small program that runs a .pte with only the runtime and the cpu backend, so it needs no library and builds
# for any machine. The tests use it for what the wick command cannot show. tools/build_runners builds each kind.
cmake_minimum_required(VERSION 3.21)
project(runner LANGUAGES C)
set(CMAKE_C_STANDARD 11)
set(ISA "" CACHE STRING "Kernels to build beside the generic ones: neon, or avx512 through SIMDe")

get_filename_component(top ../.. ABSOLUTE)
set(WICK_RUNTIME_ONLY ON CACHE BOOL "" FORCE)
add_subdirectory("${top}" wick)

add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-psabi -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
file(GLOB kernels CONFIGURE_DEPENDS "${top}/src/backends/cpu/run/kernels/*.c")
file(GLOB integer_kernels CONFIGURE_DEPENDS "${top}/src/backends/cpu/run/integer/*.c")
file(GLOB sources CONFIGURE_DEPENDS "${top}/src/backends/cpu/run/*.c" "${top}/src/host/*.c" "${top}/src/plan/*.c")
list(FILTER sources EXCLUDE REGEX "/image\\.c$")
add_executable(runner main.c ${sources} ${kernels} ${integer_kernels})
target_link_libraries(runner PRIVATE wick_runtime wick_internal pthread)

# Further arguments are flags.
function(add_kernels name sources)
  add_library(${name} OBJECT ${${sources}})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE wick_internal)
  target_link_libraries(runner PRIVATE ${name})
endfunction()
function(add_set set)
  add_kernels(${set} integer_kernels -DWK_CPU_SET=${set} ${ARGN})
endfunction()

if(ISA STREQUAL neon)
  set(flags -DWK_CPU_ISA=neon -DWK_CPU_NEON -O2) # as in a release; no other build compiles these
  add_kernels(floats kernels ${flags})
  add_set(neon ${flags})
  add_set(neon_dot ${flags} -march=armv8.2-a+dotprod)
  add_set(neon_i8mm ${flags} -march=armv8.2-a+dotprod+i8mm)
  target_compile_definitions(runner PRIVATE WK_CPU_HAS_NEON)
elseif(ISA STREQUAL avx512)
  set(flags -DWK_CPU_ISA=avx512 -DWK_CPU_SIMDE)
  add_kernels(floats kernels ${flags})
  add_set(avx512 ${flags})
  add_set(avx512_vnni ${flags} -DWK_CPU_VNNI)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64") # real AVX2 with SIMDe's dot product, and generic floats
    add_set(avx_vnni -mavx2 -mfma -mf16c -DWK_CPU_VNNI)
  endif()
  target_compile_definitions(runner PRIVATE WK_CPU_HAS_SIMDE)
endif()
