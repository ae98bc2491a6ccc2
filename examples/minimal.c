// Scores an upright stroke with the digit model: minimal digits.pte
#include <stdio.h>
#include <wick/wick.h>

int main(int argc, char **argv) {
  float pixels[64];
  for (int i = 0; i < 64; i++) pixels[i] = i % 8 == 3 || i % 8 == 4 ? 0 : 1;
  wick_value image = {.tensor = {WICK_FLOAT32, 4, (int64_t[]){1, 1, 8, 8}, pixels}};
  wick_program *program = NULL;
  wick_method *method = NULL;
  wick_error error = {"Usage: minimal digits.pte"};
  bool failed = argc != 2 || wick_program_open(argv[1], NULL, &program, &error) ||
                wick_method_open(program, "forward", NULL, &method, &error) ||
                wick_run(method, &image, 1, &error);
  if (failed) fprintf(stderr, "%s\n", error.text);
  const float *scores = failed ? NULL : wick_output(method, 0).tensor.data;
  for (int digit = 0; scores && digit < 10; digit++) printf("%d scores %.1f\n", digit, scores[digit]);
  wick_method_close(method);
  wick_program_close(program);
  return failed;
}
