// What the targets have in place of the system and of devices. The linker sends each call of NAME to
// __wrap_NAME.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/ethos_u/run/driver.h"
#include "fuzz.h"
#include "host/process.h"

// A model that needs more is out of memory, which keeps every run short.
enum { MOST_MAPPED = 1 << 20, MOST_BORROWED = 4 << 20, PAGE = 4096 };

__typeof__(posix_memalign) __real_posix_memalign, __wrap_posix_memalign;
__typeof__(mmap) __wrap_mmap64;
__typeof__(munmap) __wrap_munmap;
__typeof__(wk_run_program) __wrap_wk_run_program;

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
  return bytes > MOST_BORROWED ? ENOMEM : __real_posix_memalign(memory, alignment, bytes);
}

// On the heap, where ASan sees a read of one byte too many.
void *__wrap_mmap64(void *address, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
  (void)address, (void)protection;
  void *memory = NULL;
  errno = bytes > MOST_MAPPED ? ENOMEM : __real_posix_memalign(&memory, PAGE, bytes);
  if (!memory) return MAP_FAILED;
  if (flags & MAP_ANONYMOUS) return memset(memory, 0, bytes);
  FUZZ_REQUIRE(pread(descriptor, memory, bytes, offset) == (ssize_t)bytes);
  return memory;
}

int __wrap_munmap(void *memory, size_t bytes) {
  (void)bytes;
  free(memory);
  return 0;
}

// Arm's reference model for TOSA is not Wick's to fuzz.
wick_status __wrap_wk_run_program(const char *const *words, const char *log, bool (*is_cancelled)(void *user),
                                  void *user, wick_error *err) {
  (void)log, (void)is_cancelled, (void)user;
  return wk_fail(err, WICK_NOT_FOUND, "%s is not run", words[0]);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

struct ethosu_driver {
  unsigned sum;
};

struct ethosu_driver *ethosu_reserve_driver(void) {
  static struct ethosu_driver npu;
  return &npu;
}

void ethosu_release_driver(struct ethosu_driver *driver) { (void)driver; }

static void read_ends(struct ethosu_driver *driver, const uint8_t *memory, size_t bytes) {
  if (bytes > 0) driver->sum += memory[0] + memory[bytes - 1];
}

// An NPU may touch all that it is handed.
int ethosu_invoke_v3(struct ethosu_driver *driver, const void *commands, int command_bytes, uint64_t *bases,
                     const size_t *sizes, int regions, void *user) {
  (void)user;
  read_ends(driver, commands, (size_t)command_bytes);
  for (int i = 0; i < regions; i++) read_ends(driver, (const uint8_t *)(uintptr_t)bases[i], sizes[i]);
  return 0;
}
