// ExecuTorch's payload for an Ethos-U: named blocks, little-endian, each padded to ETHOS_U_ALIGNMENT.
// A stock reader refuses a block that it does not know, so Wick keeps nothing of its own here.
#pragma once

#include <stdint.h>

#define ETHOS_U_DELEGATE_ID "EthosUBackend"
enum { ETHOS_U_ALIGNMENT = 16, ETHOS_U_RANK = 6 };

typedef struct {
  char name[16]; // padded with zeros
  uint32_t bytes; // of the data that follows, without its padding
  uint8_t is_external; // the data is a key into the program's named data
  uint8_t reserved[11];
} ethos_u_block_header;

// In the order of a payload.
typedef enum {
  ETHOS_U_BEGIN,
  ETHOS_U_COMMANDS,
  ETHOS_U_WEIGHTS,
  ETHOS_U_SCRATCH_SIZE, // u32
  ETHOS_U_INPUTS, // u32: a count; then so many ports
  ETHOS_U_OUTPUTS,
  ETHOS_U_END,
  ETHOS_U_BLOCKS
} ethos_u_block;
#define ETHOS_U_BLOCK_NAMES \
  { "vela_bin_stream", "cmd_data", "weight_data", "scratch_size", "inputs", "outputs", "vela_end_stream" }

// The memories that a command stream addresses.
enum { ETHOS_U_WEIGHT_REGION, ETHOS_U_SCRATCH_REGION, ETHOS_U_FAST_REGION, ETHOS_U_REGIONS };

// Where the NPU expects an input, or leaves an output.
typedef struct {
  uint32_t sizes[ETHOS_U_RANK], element_bytes, offset, region;
} ethos_u_port;
