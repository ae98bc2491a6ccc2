// The .ptd that holds a program's weights.
#include <string.h>

#include "runtime/program.h"

static bool same_order(const wk_file_tensor *a, const wk_file_tensor *b) {
  return a->order && b->order ? memcmp(a->order, b->order, (size_t)a->type.rank) == 0 : a->order == b->order;
}

static wick_status check_weight(const wick_program *program, const wk_file_tensor *tensor, uint32_t *hint,
                                wick_error *err) {
  wk_flat flat;
  wk_table layout =
      wk_flat_table(wk_container_find(&program->ptd, &flat, tensor->name, hint), WK_PTD_NAMED_LAYOUT);
  if (!layout.at) return WICK_OK;
  wk_file_tensor stored;
  WK_TRY(wk_read_layout(wk_flat_u8(layout, WK_PTD_LAYOUT_DTYPE), wk_flat_words(layout, WK_PTD_LAYOUT_SIZES),
                        wk_flat_vector(layout, WK_PTD_LAYOUT_DIM_ORDER, 1), &stored, err));
  WK_REQUIRE_FILE(err, stored.type.dtype == tensor->type.dtype && wk_same_sizes(&stored.type, &tensor->type),
                  "the weight \"%s\" is %s in the .ptd, but the program needs %s", tensor->name,
                  wk_type_text(NULL, &stored.type).text, wk_type_text(NULL, &tensor->type).text);
  WK_REQUIRE_FILE(err, same_order(&stored, tensor),
                  "the weight \"%s\" has another dimension order in the .ptd than in the program",
                  tensor->name);
  return WICK_OK;
}

static wick_status start_weights(wk_container *weights, wk_damage_search *search, wick_error *err) {
  WK_REQUIRE_FILE(err,
                  weights->file.data && wk_flat_is(weights->file.data, weights->file.bytes, WK_PTD_IDENTIFIER),
                  "not a .ptd file");
  WK_TRY(wk_container_check(weights, search, err));
  return wk_container_start(weights, WK_PTD_HEADER_MAGIC, WK_PTD_SEGMENT_BASE_AT, err);
}

wick_status wk_program_add_weights(wick_program *program, wk_bytes ptd, wk_damage_search *search,
                                   wick_error *err) {
  wk_container weights = {ptd, .segments_slot = WK_PTD_SEGMENTS, .named_slot = WK_PTD_NAMED_DATA,
                          .sums.skip_weights = program->pte.sums.skip_weights};
  WK_TRY(wk_note(err, start_weights(&weights, search, err), "in the weights"));
  uint32_t wanted = wk_checksums_field(&program->pte.sums, WK_SUMS_WEIGHTS_CRC_AT);
  WK_REQUIRE_FILE(err, !search || wk_checksums_field(&weights.sums, WK_SUMS_CRC_AT) == wanted,
                  "the .ptd is from another compile than the program%s",
                  wanted || !program->meta.data ? "" : ", which holds its own weights");
  program->ptd = weights;
  program->check_weight = check_weight;
  return WICK_OK;
}

wick_status wick_program_add_weights(wick_program *program, const void *ptd, size_t bytes, wick_error *error) {
  return wk_program_add_weights(program, (wk_bytes){ptd, bytes}, wk_first_damaged_range, error);
}
