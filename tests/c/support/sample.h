// The folders of tests/formats: a program, perhaps its weights, its inputs and its right answer.
#pragma once

#include "host/file.h"
#include "host/npy.h"

enum { SAMPLE_INPUTS = 2 };

typedef struct {
  wk_text program_path, weights_path;
  wk_mapping program, weights; // the second has no data if there is no .ptd
  wk_npy inputs[SAMPLE_INPUTS], want;
  size_t input_count;
} sample;

sample open_sample(const char *name);
void close_sample(sample *s);

// Calls a program twice on the sample's inputs, on one thread, and copies its first output to `*result`, whose
// data the caller frees.
wick_status run_sample(const sample *s, const wick_program *program, const char *isa, wk_tensor *result,
                       wick_error *error);
