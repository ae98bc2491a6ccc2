// Replays findings/TARGET/*: each input once crashed, hung or tripped a sanitizer.
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "host/file.h"
#include "support/check.h"

static void replay(void **state) {
  const char *path = *state, *folder = strchr(path, '/') + 1;
  const fuzz_target *target = fuzz_target_named(folder, strcspn(folder, "/"));
  wk_mapping input;
  assert_int_equal(wk_map_file(path, &input, NULL), WICK_OK);
  fuzz_run(target, (wk_bytes){input.data, input.bytes});
  wk_unmap_file(&input);
}

int main(void) {
  glob_t findings;
  FUZZ_REQUIRE(glob("findings/*/*", 0, NULL, &findings) == 0);
  int failures = 0;
  for (char **path = findings.gl_pathv; *path; path++) {
    const struct CMUnitTest test[] = {{*path, replay, .initial_state = *path}};
    failures += cmocka_run_group_tests(test, NULL, NULL);
  }
  globfree(&findings);
  return failures > 0;
}
