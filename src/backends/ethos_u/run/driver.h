// What the backend needs of Arm's Ethos-U core driver and of the firmware. All are weak, so that a program with
// no driver still links, and can load and inspect a file.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ethosu_driver;

#ifdef __APPLE__ // Mach-O's linker wants even a weak symbol defined, and no Mac has the NPU
static struct ethosu_driver *(*const ethosu_reserve_driver)(void) = NULL;
static void (*const ethosu_release_driver)(struct ethosu_driver *) = NULL;
static int (*const ethosu_invoke_v3)(struct ethosu_driver *, const void *, int, uint64_t *, const size_t *, int,
                                     void *) = NULL;
static unsigned char *const ethosu_fast_scratch = NULL;
static const size_t ethosu_fast_scratch_size = 0;
#define ETHOS_U_HAS_FAST_SCRATCH false
#else
__attribute__((weak)) struct ethosu_driver *ethosu_reserve_driver(void);
__attribute__((weak)) void ethosu_release_driver(struct ethosu_driver *driver);
// Returns 0 on success.
__attribute__((weak)) int ethosu_invoke_v3(struct ethosu_driver *driver, const void *commands,
                                           int command_bytes, uint64_t *bases, const size_t *sizes, int regions,
                                           void *user);

// The NPU's own SRAM in the Dedicated_Sram modes, by the names that ExecuTorch's firmware gives it.
__attribute__((weak)) extern unsigned char *ethosu_fast_scratch;
__attribute__((weak)) extern size_t ethosu_fast_scratch_size;
#define ETHOS_U_HAS_FAST_SCRATCH (&ethosu_fast_scratch && &ethosu_fast_scratch_size)
#endif
