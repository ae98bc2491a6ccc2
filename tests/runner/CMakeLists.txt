# A small program that runs a .pte with only wick::cpu, so it needs no library and builds for any machine.
# The tests use it for what the wick command cannot show. tools/build_runners builds each kind.
cmake_minimum_required(VERSION 3.21)
project(runner LANGUAGES C)

set(WICK_COMPILER OFF)
set(WICK_WERROR ON)
add_subdirectory(../.. wick)

add_executable(runner main.c)
target_link_libraries(runner PRIVATE wick::cpu wick_internal)
add_executable(threads threads.c)
target_link_libraries(threads PRIVATE wick::cpu)
target_compile_definitions(threads PRIVATE _GNU_SOURCE)
