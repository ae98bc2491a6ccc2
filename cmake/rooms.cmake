# The generated sources, and how folders of src/ become libraries.
set(generated "${PROJECT_BINARY_DIR}/generated")

file(GLOB_RECURSE defining_sources CONFIGURE_DEPENDS src/ops/*.c src/passes/*.c src/backends/*.c)
set(lists ops/names.h ops/all.h ops/all.c passes/all.c host/all.c host/cpu_only.c compiler/lowerings.h
          compiler/symbols.h)
list(TRANSFORM lists PREPEND "${generated}/")
add_custom_command(
  OUTPUT "${generated}/stamp"
  BYPRODUCTS ${lists}
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}/src" "-DOUTPUT=${generated}"
          -P "${PROJECT_SOURCE_DIR}/cmake/list_objects.cmake"
  COMMAND "${CMAKE_COMMAND}" -E touch "${generated}/stamp"
  DEPENDS ${defining_sources} cmake/list_objects.cmake
  COMMENT "Listing operators and backends" VERBATIM)
add_custom_target(wick_lists DEPENDS "${generated}/stamp")

file(GLOB page_files CONFIGURE_DEPENDS src/inspect/page/*)
add_custom_command(
  OUTPUT "${generated}/inspect/page_files.c"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/src/inspect/page"
          "-DOUTPUT=${generated}/inspect/page_files.c" -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${page_files} cmake/embed.cmake
  COMMENT "Embedding the report's page" VERBATIM)

# What Wick's own code, and its tests, compile with.
add_library(wick_internal INTERFACE)
target_include_directories(wick_internal INTERFACE include src "${generated}")
add_dependencies(wick_internal wick_lists)

# Compiles the further arguments as wick_room_NAME, which each library declared from now on holds.
function(wick_objects name)
  add_library(wick_room_${name} OBJECT ${ARGN})
  target_link_libraries(wick_room_${name} PRIVATE wick_internal)
  set_property(GLOBAL APPEND PROPERTY wick_objects $<TARGET_OBJECTS:wick_room_${name}>)
endfunction()

# The same for a folder of src/, unless it is empty or declared already. Further arguments are further sources,
# or EXCEPT and a pattern of sources to leave out.
function(wick_room name folder)
  cmake_parse_arguments(PARSE_ARGV 2 room "" EXCEPT "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${folder}/*.c")
  if(room_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${room_EXCEPT}")
  endif()
  if(sources AND NOT TARGET wick_room_${name})
    wick_objects(${name} ${sources} ${room_UNPARSED_ARGUMENTS})
  endif()
endfunction()

# A library of every room declared so far, which users know as wick::PUBLIC_NAME.
function(wick_library target public_name kind)
  cmake_parse_arguments(PARSE_ARGV 3 own "" "" "SOURCES;LIBRARIES")
  get_property(objects GLOBAL PROPERTY wick_objects)
  add_library(${target} ${kind} ${objects} ${own_SOURCES})
  add_library(wick::${public_name} ALIAS ${target})
  add_dependencies(${target} wick_lists)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_link_libraries(${target} PRIVATE ${own_LIBRARIES})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${public_name})
endfunction()
