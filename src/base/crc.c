// A remainder is a polynomial over GF(2), with x^0 in its highest bit.
#include "base/crc.h"

#include <stdbool.h>
#include <string.h>

#define TIMES_X(r) ((r) >> 1 ^ ((r)&1 ? UINT32_C(0x82f63b78) : 0))
#define TIMES_X4(r) TIMES_X(TIMES_X(TIMES_X(TIMES_X(UINT32_C(r)))))

static uint32_t by_nibbles(uint32_t remainder, const uint8_t *data, size_t bytes) {
  static const uint32_t carries[16] = {TIMES_X4(0),  TIMES_X4(1),  TIMES_X4(2),  TIMES_X4(3),
                                       TIMES_X4(4),  TIMES_X4(5),  TIMES_X4(6),  TIMES_X4(7),
                                       TIMES_X4(8),  TIMES_X4(9),  TIMES_X4(10), TIMES_X4(11),
                                       TIMES_X4(12), TIMES_X4(13), TIMES_X4(14), TIMES_X4(15)};
  for (size_t i = 0; i < bytes; i++) {
    remainder ^= data[i];
    remainder = remainder >> 4 ^ carries[remainder & 15];
    remainder = remainder >> 4 ^ carries[remainder & 15];
  }
  return remainder;
}

#if defined(__x86_64__)
#define BY_INSTRUCTION __attribute__((target("sse4.2")))
static bool has_instruction(void) { return __builtin_cpu_supports("sse4.2"); }
BY_INSTRUCTION static uint64_t take_word(uint64_t remainder, uint64_t word) {
  return __builtin_ia32_crc32di(remainder, word);
}
#elif defined(__aarch64__) && (defined(__ARM_FEATURE_CRC32) || defined(__linux__))
#define BY_INSTRUCTION
#ifdef __ARM_FEATURE_CRC32
static bool has_instruction(void) { return true; }
#else
#include <sys/auxv.h>
static bool has_instruction(void) { return getauxval(AT_HWCAP) & HWCAP_CRC32; }
#endif
static uint64_t take_word(uint64_t remainder, uint64_t word) {
  __asm__(".arch_extension crc\ncrc32cx %w0, %w0, %x1" : "+r"(remainder) : "r"(word));
  return remainder;
}
#endif

#ifdef BY_INSTRUCTION
#define UNROLLED _Pragma("GCC unroll 8")
enum { WORD = 8, LINE = 64, AHEAD = 512, LANES = 6, LANES_FROM = 8 << 10 };

static uint32_t product(uint32_t a, uint32_t b) {
  uint32_t sum = 0;
  for (; a; a <<= 1, b = TIMES_X(b)) sum ^= a >> 31 ? b : 0;
  return sum;
}

// x^(8 bytes): the factor by which that many further bytes move a remainder.
static uint32_t shift_past(size_t bytes) {
  uint32_t result = UINT32_C(1) << 31;
  for (uint32_t power = result >> 8; bytes; bytes >>= 1, power = product(power, power))
    if (bytes & 1) result = product(result, power);
  return result;
}

static uint64_t word_at(const uint8_t *data) {
  uint64_t word;
  memcpy(&word, data, WORD);
  return word;
}

// Several parts are summed side by side, and joined. Three would fill the instruction's pipeline; six also keep
// enough reads of memory in flight.
BY_INSTRUCTION static uint32_t by_lanes(uint32_t remainder, const uint8_t *data, size_t lane_bytes) {
  uint64_t lanes[LANES] = {remainder};
  for (size_t at = 0; at < lane_bytes; at += LINE) {
    size_t ahead = at + AHEAD < lane_bytes ? at + AHEAD : at;
    UNROLLED for (size_t k = 0; k < LANES; k++) __builtin_prefetch(data + k * lane_bytes + ahead);
    UNROLLED for (size_t w = 0; w < LINE; w += WORD) UNROLLED for (size_t k = 0; k < LANES; k++) lanes[k] =
        take_word(lanes[k], word_at(data + k * lane_bytes + at + w));
  }
  uint32_t shift = shift_past(lane_bytes), joined = 0;
  UNROLLED for (size_t k = 0; k < LANES; k++) joined = product(joined, shift) ^ (uint32_t)lanes[k];
  return joined;
}

BY_INSTRUCTION static uint32_t by_words(uint32_t remainder, const uint8_t *data, size_t bytes) {
  size_t at = 0;
  if (bytes >= LANES_FROM) {
    size_t lane_bytes = bytes / LANES / LINE * LINE;
    remainder = by_lanes(remainder, data, lane_bytes);
    at = LANES * lane_bytes;
  }
  for (; bytes - at >= WORD; at += WORD) remainder = (uint32_t)take_word(remainder, word_at(data + at));
  return by_nibbles(remainder, data + at, bytes - at);
}
#endif

uint32_t wk_crc32c(uint32_t crc, const void *data, size_t bytes) {
#ifdef BY_INSTRUCTION
  if (has_instruction()) return ~by_words(~crc, data, bytes);
#endif
  return ~by_nibbles(~crc, data, bytes);
}
