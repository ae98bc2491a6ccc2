// The checksums of a .pte or .ptd that Wick wrote. They are plain little-endian numbers, not a FlatBuffer, and
// the header says where they are, so nothing is parsed before it has been checked.
#pragma once

// The record is the file's last segment. Its ranges follow one another from the file's start to its own.
#define WK_SUMS_KEY "wick.checksums"
enum { WK_SUMS_VERSION = 1 };

// The mark follows the header, where no table points, and ends the record. With the records' keys, that makes
// three places, far apart, that damage would have to erase before a file could pass for a stock one.
#define WK_SUMS_MARK "\x89WKSUM\r\n"
enum {
  WK_SUMS_MARK_BYTES = 8,
  WK_SUMS_MARK_AT = 48, // in the file
  WK_SUMS_OFFSET_AT = 56, // u64: where in the file the record starts
  WK_SUMS_HEADER_END = 64,
};

// The record, by byte offset. Every later version keeps the first three.
enum {
  WK_SUMS_CRC_AT = 0, // u32: CRC-32C of the rest of the record
  WK_SUMS_BYTES_AT = 4, // u32: of the whole record
  WK_SUMS_VERSION_AT = 8, // u32
  WK_SUMS_WEIGHTS_CRC_AT = 12, // u32: the first field of the record of the program's .ptd; 0 if it has none
  WK_SUMS_RANGES_AT = 16,
  WK_SUMS_BARE_BYTES = WK_SUMS_RANGES_AT + WK_SUMS_MARK_BYTES, // of a record with no ranges
};
// A range, likewise.
enum {
  WK_RANGE_END_AT = 0, // u64: in the file
  WK_RANGE_CRC_AT = 8, // u32: CRC-32C
  WK_RANGE_ROLE_AT = 12, // u32
  WK_RANGE_BYTES = 16,
};

// What a range holds, with the padding after it.
typedef enum {
  WK_ROLE_TABLES,
  WK_ROLE_PAYLOAD,
  WK_ROLE_INITIAL_VALUES,
  WK_ROLE_RECORD,
  // The rest are weights.
  WK_ROLE_CONSTANTS, // of kernels
  WK_ROLE_LOOKUP_TABLE, // of a delegate, which reads a few rows
  WK_ROLE_WEIGHTS, // of a delegate, which reads them whole
} wk_role;
