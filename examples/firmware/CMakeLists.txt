# Firmware with no heap that runs one model on a board that QEMU emulates. README.md has the commands.
cmake_minimum_required(VERSION 3.21)
set(BOARD mps2-an386 CACHE STRING "mps2-an386 (Cortex-M4) or mps3-an547 (Cortex-M55)")
set(MODEL "" CACHE PATH "The folder that wick compile --emit-c wrote")
option(WICK_SMALL "Leave out the text of messages" ON)

if(BOARD STREQUAL mps2-an386)
  set(processor "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16")
  set(megahertz 25)
elseif(BOARD STREQUAL mps3-an547)
  set(processor "-mcpu=cortex-m55")
  set(megahertz 32)
else()
  message(FATAL_ERROR "BOARD is mps2-an386 or mps3-an547, not ${BOARD}")
endif()
if(NOT EXISTS "${MODEL}/model.c")
  message(FATAL_ERROR "Set MODEL to the folder that wick compile --emit-c wrote")
endif()

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_FLAGS "${processor} -mthumb -mfloat-abi=hard --specs=nano.specs -Os -g1")
project(firmware LANGUAGES C)

set(WICK_RUNTIME_ONLY ON)
set(WICK_WERROR ON)
add_subdirectory(../.. wick)

# No system calls are linked, so anything that asked for a heap would fail here.
function(firmware name)
  add_executable(${name} main.c board.c "${MODEL}/model.c" ${ARGN})
  target_include_directories(${name} PRIVATE "${MODEL}")
  target_compile_definitions(${name} PRIVATE MEGAHERTZ=${megahertz})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Werror -Wno-missing-field-initializers)
  target_link_libraries(${name} PRIVATE wick::runtime)
  target_link_options(${name} PRIVATE -nostartfiles "-T${PROJECT_SOURCE_DIR}/board.ld" -Wl,--gc-sections)
  set_target_properties(${name} PROPERTIES SUFFIX .elf)
endfunction()

firmware(firmware)

# To compare with: the same, but with the inner loops in plain C.
firmware(plain ../../src/ops/cortex_m/loops.c)
set_target_properties(plain PROPERTIES EXCLUDE_FROM_ALL ON)
set_source_files_properties(../../src/ops/cortex_m/loops.c PROPERTIES COMPILE_DEFINITIONS WICK_PLAIN_C
                            COMPILE_OPTIONS -O2 INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/../../src")
