#include "backends/ethos_u/run/stream.h"

#include <limits.h>
#include <string.h>

#include "base/error.h"

enum { KEY_BYTES = 64 };

typedef struct {
  const void *data;
  size_t bytes;
} contents;

size_t ethos_u_port_bytes(const ethos_u_port *port) {
  size_t bytes = port->element_bytes;
  for (int d = 0; d < ETHOS_U_RANK; d++)
    if (__builtin_mul_overflow(bytes, port->sizes[d], &bytes)) return SIZE_MAX;
  return bytes;
}

static bool is_aligned(const void *data) { return (uintptr_t)data % ETHOS_U_ALIGNMENT == 0; }

static wick_status follow_key(wick_context *context, contents *block) {
  char key[KEY_BYTES + 1] = {0};
  WK_REQUIRE_FILE(context->error, block->bytes == KEY_BYTES, "an external block's key has %zu bytes; needs %d",
                  block->bytes, KEY_BYTES);
  memcpy(key, block->data, KEY_BYTES);
  WK_TRY(context->named_data(context, key, &block->data, &block->bytes));
  WK_REQUIRE_FILE(context->error, is_aligned(block->data), "an external block is not aligned to %d",
                  ETHOS_U_ALIGNMENT);
  return WICK_OK;
}

static wick_status read_blocks(wick_context *context, const uint8_t *at, size_t left, contents *blocks) {
  static const char names[][sizeof((ethos_u_block_header){0}.name)] = ETHOS_U_BLOCK_NAMES;
  wick_error *err = context->error;
  WK_REQUIRE_FILE(err, is_aligned(at), "the payload is not aligned to %d", ETHOS_U_ALIGNMENT);
  for (int i = 0; i < ETHOS_U_BLOCKS; i++) {
    const ethos_u_block_header *header = (const void *)at;
    WK_REQUIRE_FILE(err, left >= sizeof *header, "the payload ends before its block %s", names[i]);
    WK_REQUIRE_SUPPORT(err, strncmp(header->name, "persistent_size", sizeof header->name) != 0,
                       "the NPU keeps state between calls, which Wick does not support");
    WK_REQUIRE_FILE(err, memcmp(header->name, names[i], sizeof header->name) == 0,
                    "the payload lacks its block %s", names[i]);
    uint64_t taken = sizeof *header + ((header->bytes + (uint64_t)ETHOS_U_ALIGNMENT - 1) & -ETHOS_U_ALIGNMENT);
    WK_REQUIRE_FILE(err, taken <= left, "the block %s runs past the payload's end", names[i]);
    blocks[i] = (contents){header + 1, header->bytes};
    if (header->is_external) WK_TRY(follow_key(context, &blocks[i]));
    at += taken;
    left -= (size_t)taken;
  }
  return WICK_OK;
}

static wick_status read_ports(contents block, size_t scratch_bytes, const ethos_u_port **ports, size_t *count,
                              wick_error *err) {
  const uint32_t *words = block.data;
  WK_REQUIRE_FILE(err, block.bytes >= sizeof *words && *words <= (block.bytes - sizeof *words) / sizeof **ports,
                  "the list of the NPU's inputs or outputs is cut short");
  *count = *words;
  *ports = (const void *)(words + 1);
  for (const ethos_u_port *port = *ports; port < *ports + *count; port++)
    WK_REQUIRE_FILE(
        err,
        port->region == ETHOS_U_SCRATCH_REGION && port->offset <= scratch_bytes &&
            ethos_u_port_bytes(port) > 0 && ethos_u_port_bytes(port) <= scratch_bytes - port->offset,
        "an input or output of the NPU is empty, or outside its scratch of %zu bytes", scratch_bytes);
  return WICK_OK;
}

wick_status ethos_u_read_stream(wick_context *context, const void *payload, size_t bytes,
                                ethos_u_stream *stream) {
  wick_error *err = context->error;
  contents blocks[ETHOS_U_BLOCKS];
  WK_TRY(read_blocks(context, payload, bytes, blocks));
  contents commands = blocks[ETHOS_U_COMMANDS], weights = blocks[ETHOS_U_WEIGHTS];
  WK_REQUIRE_FILE(err,
                  commands.bytes >= 4 && commands.bytes <= INT_MAX &&
                      (memcmp(commands.data, "COP1", 4) == 0 || memcmp(commands.data, "COP2", 4) == 0),
                  "the NPU's commands do not start with COP1 or COP2");
  WK_REQUIRE_FILE(err, blocks[ETHOS_U_SCRATCH_SIZE].bytes == sizeof(uint32_t), "the NPU's scratch has no size");
  *stream = (ethos_u_stream){commands.data, weights.data, commands.bytes, weights.bytes,
                             *(const uint32_t *)blocks[ETHOS_U_SCRATCH_SIZE].data};
  WK_TRY(read_ports(blocks[ETHOS_U_INPUTS], stream->scratch_bytes, &stream->inputs, &stream->input_count, err));
  return read_ports(blocks[ETHOS_U_OUTPUTS], stream->scratch_bytes, &stream->outputs, &stream->output_count,
                    err);
}
