// A payload, read and checked. The command stream itself is the driver's to check.
#pragma once

#include "backends/ethos_u/payload.h"
#include "wick/backend.h"

typedef struct {
  const void *commands, *weights;
  size_t command_bytes, weight_bytes, scratch_bytes;
  const ethos_u_port *inputs, *outputs; // each lies within the scratch
  size_t input_count, output_count;
} ethos_u_stream;

wick_status ethos_u_read_stream(wick_context *context, const void *payload, size_t bytes,
                                ethos_u_stream *stream);
size_t ethos_u_port_bytes(const ethos_u_port *port); // SIZE_MAX if they are too many to count
