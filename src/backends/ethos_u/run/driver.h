// What the backend needs of Arm's Ethos-U core driver and of the firmware. All are weak, so that a program with
// no driver still links, and can load and inspect a file.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ethosu_driver;
__attribute__((weak)) struct ethosu_driver *ethosu_reserve_driver(void);
__attribute__((weak)) void ethosu_release_driver(struct ethosu_driver *driver);
// Returns 0 on success.
__attribute__((weak)) int ethosu_invoke_v3(struct ethosu_driver *driver, const void *commands,
                                           int command_bytes, uint64_t *bases, const size_t *sizes, int regions,
                                           void *user);

// The NPU's own SRAM in the Dedicated_Sram modes, by the names that ExecuTorch's firmware gives it.
__attribute__((weak)) extern unsigned char *ethosu_fast_scratch;
__attribute__((weak)) extern size_t ethosu_fast_scratch_size;
