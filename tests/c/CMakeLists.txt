# Each test_*.c is a cmocka program. The other sources are their shared support.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(wick_test_support STATIC ${support})
target_include_directories(wick_test_support PUBLIC .)
target_link_libraries(wick_test_support PUBLIC wick wick_internal PkgConfig::cmocka)

foreach(source IN LISTS tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE wick_test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()

# tests/python/test_docs.py runs it. Here it gets this build's warnings and linting.
add_executable(minimal "${PROJECT_SOURCE_DIR}/examples/minimal.c")
target_link_libraries(minimal PRIVATE wick)

add_executable(operators_page operators_page.c)
target_link_libraries(operators_page PRIVATE wick wick_internal)
add_test(NAME operators_page COMMAND operators_page --check docs/operators.md WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

# tests/python/test_custom_ops.py exports a model for it.
add_executable(custom_op "${PROJECT_SOURCE_DIR}/examples/custom_op.c")
target_link_libraries(custom_op PRIVATE wick)

# examples/firmware is a project of its own. Its main.c is linted here, against a stand-in for what --emit-c writes.
set(model "${CMAKE_CURRENT_BINARY_DIR}/firmware")
file(WRITE "${model}/model.h" "#include \"wick/wick.h\"\nenum { MODEL_MEMORY_BYTES = 1, MODEL_INPUT_BYTES = 1 };
wick_status model_load(const char *, wick_memory *, wick_method **, wick_error *);\n")
add_library(firmware_main OBJECT "${PROJECT_SOURCE_DIR}/examples/firmware/main.c")
target_include_directories(firmware_main PRIVATE "${model}" "${PROJECT_SOURCE_DIR}/include")

# tests/runner is a project of its own. Compiling it here too gives it this build's warnings and linting.
add_library(runner_main OBJECT ../runner/main.c ../runner/threads.c)
target_link_libraries(runner_main PRIVATE wick_internal)

# tests/python/test_tokenizer.py and test_generate.py make tokenisers and models for these.
add_executable(generate_example "${PROJECT_SOURCE_DIR}/examples/generate.c")
target_link_libraries(generate_example PRIVATE wick)
foreach(name tokenize_lines conversations)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE wick_test_support)
endforeach()

# tests/python/test_hardships.py makes models for it. Its allocators run before the sanitizer has started.
if(WICK_SANITIZE)
  file(GLOB sources CONFIGURE_DEPENDS hardships/*.c)
  add_executable(hardships ${sources})
  set_source_files_properties(hardships/trouble.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  target_link_libraries(hardships PRIVATE wick_test_support)
  foreach(name mmap64 munmap pthread_create pthread_join json_tokener_parse_ex)
    target_link_options(hardships PRIVATE "LINKER:--wrap=${name}")
  endforeach()
endif()
