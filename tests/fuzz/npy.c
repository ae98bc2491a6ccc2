#include "host/npy.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

void fuzz_npy(wk_bytes input) {
  wk_npy array;
  wick_error err;
  if (wk_npy_decode(input.data, input.bytes, &array, &err) != WICK_OK) return;
  size_t bytes = wk_type_bytes(&array.tensor.type);
  FUZZ_REQUIRE(bytes <= input.bytes);
  if (array.is_text) FUZZ_REQUIRE(strlen(array.tensor.data) <= bytes);
  // The strides must keep to the data.
  wk_tensor dense = wk_dense(&array.tensor.type, malloc(bytes + 1));
  wk_copy(&dense, &array.tensor);
  free(dense.data);
  free(array.tensor.data);
}
