// Packs what Vela made into a payload.
#include "backends/ethos_u/lower/vela.h"

static wk_flat_bytes block_of_ports(wk_job *job, ethos_u_ports ports) {
  size_t bytes = ports.count * sizeof *ports.at;
  uint32_t *words = wk_alloc(job, 1, sizeof *words + bytes);
  *words = (uint32_t)ports.count;
  if (bytes) memcpy(words + 1, ports.at, bytes);
  return (wk_flat_bytes){(uint8_t *)words, sizeof *words + bytes};
}

static size_t room_for(wk_flat_bytes block) {
  return sizeof(ethos_u_block_header) +
         (block.bytes + ETHOS_U_ALIGNMENT - 1) / ETHOS_U_ALIGNMENT * ETHOS_U_ALIGNMENT;
}

wk_flat_bytes ethos_u_pack(wk_job *job, const ethos_u_compiled *compiled) {
  static const char *const names[] = ETHOS_U_BLOCK_NAMES;
  uint32_t scratch_bytes = compiled->scratch_bytes;
  const wk_flat_bytes blocks[ETHOS_U_BLOCKS] = {
      [ETHOS_U_COMMANDS] = compiled->commands,
      [ETHOS_U_WEIGHTS] = compiled->weights,
      [ETHOS_U_SCRATCH_SIZE] = {(uint8_t *)&scratch_bytes, sizeof scratch_bytes},
      [ETHOS_U_INPUTS] = block_of_ports(job, compiled->inputs),
      [ETHOS_U_OUTPUTS] = block_of_ports(job, compiled->outputs),
  };
  wk_flat_bytes payload = {0};
  for (int i = 0; i < ETHOS_U_BLOCKS; i++) payload.bytes += room_for(blocks[i]);
  uint8_t *at = payload.data = wk_alloc(job, 1, payload.bytes);
  for (int i = 0; i < ETHOS_U_BLOCKS; at += room_for(blocks[i++])) {
    ethos_u_block_header header = {.bytes = (uint32_t)blocks[i].bytes};
    memcpy(header.name, names[i], strlen(names[i]));
    memcpy(at, &header, sizeof header);
    if (blocks[i].bytes) memcpy(at + sizeof header, blocks[i].data, blocks[i].bytes);
  }
  return payload;
}
