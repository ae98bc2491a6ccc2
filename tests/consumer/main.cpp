// Prints the digit model's reading of an upright stroke, from C++17. With COMPILES it compiles model.pt2, with
// EMBEDDED it holds the model, and otherwise it opens model.pte.
#include <wick/backend.h>
#include <wick/wick.h>

#include <algorithm>
#include <cstdio>

#ifdef EMBEDDED
#include "model.h"

static bool load(wick_program **, wick_method **method, wick_error *error) {
  static char block[MODEL_MEMORY_BYTES];
  static wick_memory memory = {block, sizeof block, 0};
  return model_load(nullptr, &memory, method, error) == WICK_OK;
}
#else
static bool load(wick_program **program, wick_method **method, wick_error *error) {
#ifdef COMPILES
  wick_compile_options compiling{};
  compiling.size = sizeof compiling;
  compiling.strict = true;
  compiling.on_note = [](void *, const char *text) { std::fputs(text, stderr); };
  if (wick_compile_and_open("model.pt2", &compiling, program, error) != WICK_OK) return false;
#else
  if (wick_program_open("model.pte", nullptr, program, error) != WICK_OK) return false;
#endif
  wick_option threads = {"cpu", "threads", {WICK_KIND_INT, {}}};
  threads.value.i = 2;
  wick_method_options options{};
  options.size = sizeof options;
  options.options = &threads;
  options.option_count = 1;
  return WICK_HAS(&options, seed) && wick_method_open(*program, nullptr, &options, method, error) == WICK_OK;
}
#endif

int main() {
  float pixels[64];
  for (int i = 0; i < 64; i++) pixels[i] = i % 8 == 3 || i % 8 == 4 ? 0 : 1;
  const int64_t sizes[] = {1, 1, 8, 8};
  wick_value image = {WICK_KIND_TENSOR, {{WICK_FLOAT32, 4, sizes, pixels, nullptr}}};
  wick_program *program = nullptr;
  wick_method *method = nullptr;
  wick_error error{};
  bool ran = load(&program, &method, &error) && wick_run(method, &image, 1, &error) == WICK_OK;
  if (ran) {
    const auto *scores = static_cast<const float *>(wick_output(method, 0).tensor.data);
    std::printf("%td\n", std::max_element(scores, scores + 10) - scores);
  } else {
    std::fprintf(stderr, "%s\n", error.text);
  }
  wick_method_close(method);
  wick_program_close(program);
  return ran ? 0 : 1;
}
