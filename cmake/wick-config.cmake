# What find_package(wick) reads.
include("${CMAKE_CURRENT_LIST_DIR}/wick-targets.cmake")
