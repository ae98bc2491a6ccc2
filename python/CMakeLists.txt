# The Python package: the module wick._native, and the `wick` command as it is, which starts without Python.
# pyproject.toml builds these two and installs the component "python".
option(WICK_SELF_CONTAINED "Link the libraries that Wick uses into the wheel, which then needs only libc" ON)

find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.10 or later with its headers. On Debian or Ubuntu: "
                      "apt install python3-dev")
endif()

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(wick_python MODULE EXCLUDE_FROM_ALL ${native_sources})
set_target_properties(wick_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so)
target_include_directories(wick_python PRIVATE .)
target_link_libraries(wick_python PRIVATE wick wick_internal)
# The archives' symbols stay inside, apart from any other copy in the process. That also lets Debian's zlib, which
# is compiled for executables, into a shared object. `-z text` refuses an archive whose code would need patching.
target_link_options(wick_python PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,text)

if(SKBUILD)
  install(TARGETS wick_python DESTINATION wick COMPONENT python)
  install(TARGETS wick_command DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
  if(WICK_SELF_CONTAINED)
    include(self_contained.cmake)
  endif()
endif()
