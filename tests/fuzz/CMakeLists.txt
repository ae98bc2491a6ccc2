# The fuzz targets serve two programs: `fuzz`, which tools/fuzz builds with libFuzzer, and a test that replays
# its findings.
add_library(fuzz_targets OBJECT npy.c parts.c programs.c sizes.c stand_ins.c targets.c tokenizer.c)
target_link_libraries(fuzz_targets PUBLIC wick wick_internal)
target_link_options(fuzz_targets INTERFACE
                    "LINKER:--wrap=posix_memalign,--wrap=mmap64,--wrap=munmap,--wrap=wk_run_program")

add_executable(test_findings test_findings.c)
target_link_libraries(test_findings PRIVATE fuzz_targets wick_test_support)
add_test(NAME test_findings COMMAND test_findings WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")

add_library(fuzz_mutators OBJECT libfuzzer.c mutate_fields.c mutate_json.c)
target_include_directories(fuzz_mutators PRIVATE ../c)
target_link_libraries(fuzz_mutators PRIVATE wick_internal)

if(CMAKE_C_FLAGS_RELEASE MATCHES WK_FUZZING)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_mutators fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  target_compile_options(fuzz_mutators PRIVATE -fno-sanitize=all)
  # Logging each comparison would take most of the time of a kernel's loops.
  file(GLOB kernels "${PROJECT_SOURCE_DIR}/src/backends/cpu/run/*/*.c")
  set_source_files_properties(${kernels} DIRECTORY "${PROJECT_SOURCE_DIR}"
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
endif()
