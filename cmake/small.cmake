# The runtime for firmware, of which the linker keeps only what a model uses.
target_compile_options(wick_internal INTERFACE -ffunction-sections -fdata-sections)
target_compile_definitions(wick_internal INTERFACE WICK_SMALL)
target_compile_definitions(wick_runtime INTERFACE WICK_SMALL)

# Where the time goes, speed comes before size.
set(hot_flags -O2)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_FLAGS MATCHES "cortex-m[58]5|mve")
  # With Helium, binutils 2.40 cannot read the conditional vcvt that gcc makes for doubles.
  target_compile_options(wick_room_ops PRIVATE -fno-if-conversion2)
  list(APPEND hot_flags -fif-conversion2)
endif()
set(hot_loops filter helium loops)
list(TRANSFORM hot_loops REPLACE ".+" "src/ops/cortex_m/\\0.c")
set_source_files_properties(${hot_loops} PROPERTIES COMPILE_OPTIONS "${hot_flags}")
