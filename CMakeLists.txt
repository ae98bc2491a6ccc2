cmake_minimum_required(VERSION 3.21)
project(wick VERSION 0.1.0 LANGUAGES C)

option(WICK_RUNTIME_ONLY "Build only the freestanding runtime, which needs nothing but libm" OFF)
option(WICK_SMALL "Build the runtime for firmware: with every check, but no message text" OFF)
option(WICK_TESTS "Build the C tests and examples" OFF)
option(WICK_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# One set of objects serves the static and the shared library.
set(CMAKE_C_VISIBILITY_PRESET hidden)
if(NOT WICK_RUNTIME_ONLY AND NOT WICK_SMALL)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes -Werror
                    -Wno-missing-field-initializers)
# Folded constants are part of a compiled file, which must not depend on the compiler that built Wick.
add_compile_options(-ffp-contract=off)
if(WICK_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

set(generated "${PROJECT_BINARY_DIR}/generated")
file(GLOB_RECURSE defining_sources CONFIGURE_DEPENDS src/ops/*.c src/passes/*.c src/backends/*.c)
add_custom_command(
  OUTPUT "${generated}/stamp"
  BYPRODUCTS "${generated}/ops/names.h" "${generated}/ops/all.h" "${generated}/ops/all.c" "${generated}/passes/all.c" "${generated}/host/all.c"
             "${generated}/compiler/lowerings.h" "${generated}/compiler/symbols.h"
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}/src" "-DOUTPUT=${generated}"
          -P "${PROJECT_SOURCE_DIR}/cmake/list_objects.cmake"
  COMMAND "${CMAKE_COMMAND}" -E touch "${generated}/stamp"
  DEPENDS ${defining_sources} cmake/list_objects.cmake
  COMMENT "Listing operators and backends" VERBATIM)
add_custom_target(wick_lists DEPENDS "${generated}/stamp")

# What Wick's own code, and its tests, compile with.
add_library(wick_internal INTERFACE)
target_include_directories(wick_internal INTERFACE include src "${generated}")
add_dependencies(wick_internal wick_lists)

# A room is a folder of src/ and a library wick_room_NAME. Further arguments are further sources.
function(wick_room name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${folder}/*.c")
  if(TARGET wick_room_${name} OR (NOT sources AND NOT ARGN))
    return()
  endif()
  add_library(wick_room_${name} OBJECT ${sources} ${ARGN})
  target_link_libraries(wick_room_${name} PRIVATE wick_internal)
  set_property(GLOBAL APPEND PROPERTY wick_objects $<TARGET_OBJECTS:wick_room_${name}>)
endfunction()

# Archives every room declared so far.
function(wick_library name)
  get_property(objects GLOBAL PROPERTY wick_objects)
  add_library(${name} STATIC ${objects})
  target_include_directories(${name} PUBLIC include)
  target_link_libraries(${name} PUBLIC m)
endfunction()

wick_room(base base)
wick_room(ops ops "${generated}/ops/all.c")
wick_room(runtime runtime)
wick_room(ethos_u_run backends/ethos_u/run)
wick_library(wick_runtime)
if(WICK_SMALL)
  # So that the linker keeps only what a model uses.
  target_compile_options(wick_internal INTERFACE -ffunction-sections -fdata-sections)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_FLAGS MATCHES "cortex-m[58]5|mve")
    # With Helium, binutils 2.40 cannot read the conditional vcvt that gcc makes for doubles.
    target_compile_options(wick_room_ops PRIVATE -fno-if-conversion2)
    set(undone -fif-conversion2)
  endif()
  # Where the time goes, speed comes before size.
  set(hot_loops filter helium loops)
  list(TRANSFORM hot_loops REPLACE ".+" "src/ops/cortex_m/\\0.c")
  set_source_files_properties(${hot_loops} PROPERTIES COMPILE_OPTIONS "-O2;${undone}")
  target_compile_definitions(wick_internal INTERFACE WICK_SMALL)
  target_compile_definitions(wick_runtime INTERFACE WICK_SMALL)
endif()
if(WICK_RUNTIME_ONLY OR WICK_SMALL)
  return()
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(plumbing REQUIRED IMPORTED_TARGET json-c minizip zlib stb libexif libutf8proc libpcre2-8)
target_link_libraries(wick_internal INTERFACE PkgConfig::plumbing)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)

wick_room(host host "${generated}/host/all.c")
wick_room(passes passes "${generated}/passes/all.c")
foreach(room plan graph import partition emit compiler llm)
  wick_room(${room} ${room})
endforeach()
file(GLOB page_files CONFIGURE_DEPENDS src/inspect/page/*)
add_custom_command(
  OUTPUT "${generated}/inspect/page_files.c"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/src/inspect/page"
          "-DOUTPUT=${generated}/inspect/page_files.c" -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${page_files} cmake/embed.cmake
  COMMENT "Embedding the report's page" VERBATIM)
wick_room(inspect inspect "${generated}/inspect/page_files.c")
# A backend is a folder with run/ and lower/. It brings a CMakeLists.txt only if it needs flags of its own.
file(GLOB backends CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/src/backends" src/backends/*)
foreach(backend IN LISTS backends)
  if(EXISTS "${PROJECT_SOURCE_DIR}/src/backends/${backend}/CMakeLists.txt")
    add_subdirectory(src/backends/${backend})
  else()
    wick_room(${backend}_run backends/${backend}/run)
    wick_room(${backend}_lower backends/${backend}/lower)
  endif()
endforeach()
wick_library(wick)
target_link_libraries(wick PUBLIC Threads::Threads PkgConfig::plumbing)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(wick_command ${cli_sources})
set_target_properties(wick_command PROPERTIES OUTPUT_NAME wick)
target_link_libraries(wick_command PRIVATE wick wick_internal)

if(WICK_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
