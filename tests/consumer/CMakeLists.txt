# A user's project, which tests/python/test_install.py copies out of the checkout. It has a program for each library.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 17)

if(FETCH_FROM)
  include(FetchContent)
  FetchContent_Declare(wick SOURCE_DIR "${FETCH_FROM}" BINARY_DIR "${FETCH_FROM}/build/fetched")
  FetchContent_MakeAvailable(wick)
else()
  find_package(wick ${WANTED_VERSION} REQUIRED)
endif()

add_custom_command(OUTPUT model.pte model.c model.h
                   COMMAND wick::command compile "${PROJECT_SOURCE_DIR}/model.pt2" -o model.pte
                   COMMAND wick::command compile "${PROJECT_SOURCE_DIR}/model.pt2" --target reference --emit-c .
                   DEPENDS wick::command VERBATIM)

foreach(library wick shared cpu runtime)
  add_executable(with_${library} main.cpp)
  target_link_libraries(with_${library} PRIVATE wick::${library})
endforeach()
target_compile_definitions(with_wick PRIVATE COMPILES)
target_compile_definitions(with_shared PRIVATE COMPILES)
target_compile_definitions(with_runtime PRIVATE EMBEDDED)
target_sources(with_runtime PRIVATE model.c)
target_include_directories(with_runtime PRIVATE "${PROJECT_BINARY_DIR}")
