# How Wick's own code is compiled. None of it reaches a project that adds Wick.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
# One set of objects serves the static and the shared library.
set(CMAKE_C_VISIBILITY_PRESET hidden)
if(NOT WICK_RUNTIME_ONLY)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()

# A parent that says nothing of optimising would get kernels many times too slow.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
  string(APPEND CMAKE_C_FLAGS " -O2")
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    $<$<BOOL:${WICK_WERROR}>:-Werror> -Wno-missing-field-initializers)
# Folded constants are part of a compiled file, which must not depend on the compiler that built Wick.
add_compile_options(-ffp-contract=off)
if(WICK_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
