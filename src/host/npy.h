// NumPy's .npy files: any version, order and byte order.
#pragma once

#include "base/tensor.h"

typedef struct {
  wk_tensor tensor; // in this machine's byte order; free(tensor.data) when done
  bool is_text; // a 0-d string array: `tensor.data` is its text, in UTF-8 or as the bytes that `tensor` counts
} wk_npy;

bool wk_is_npy(const void *file, size_t bytes);
// Copies the array out of a file's bytes. uint64, which no model takes, becomes int64.
wick_status wk_npy_decode(const void *file, size_t bytes, wk_npy *array, wick_error *err);
// Replaces `path` in one step. bfloat16, which NumPy lacks, is widened to float32.
wick_status wk_npy_write(const char *path, const wk_tensor *tensor, wick_error *err);
