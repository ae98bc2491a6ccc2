// CRC-32C (Castagnoli), by the processor's own instruction where it has one.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The CRC of some bytes that follow those whose CRC is `crc`. That of no bytes is 0.
uint32_t wk_crc32c(uint32_t crc, const void *data, size_t bytes);
