// Reads a plan's description of a tensor, and finds its bytes.
#include <string.h>

#include "runtime/program.h"

bool wk_measure(wick_dtype dtype, int rank, const int64_t *sizes, size_t *bytes) {
  size_t extent = wk_dtype_size(dtype);
  bool empty = false;
  for (int d = 0; d < rank; d++) {
    if ((uint64_t)sizes[d] > PTRDIFF_MAX) return false;
    if (sizes[d] == 0)
      empty = true;
    else
      extent = wk_bytes_of(extent, (size_t)sizes[d]);
  }
  if (extent > PTRDIFF_MAX) return false;
  *bytes = empty ? 0 : extent;
  return true;
}

void wk_ordered_strides(int rank, const int64_t *sizes, const uint8_t *order, int64_t *strides) {
  ptrdiff_t stride = 1;
  for (int i = rank - 1; i >= 0; i--) {
    int d = order ? order[i] : i;
    strides[d] = stride;
    if ((ptrdiff_t)sizes[d] > 1) stride *= (ptrdiff_t)sizes[d];
  }
}

wk_place wk_read_place(wk_table allocation) {
  uint64_t high = wk_flat_u32(allocation, WK_PTE_ALLOCATION_OFFSET_HIGH);
  uint64_t offset = high << 32 | wk_flat_u32(allocation, WK_PTE_ALLOCATION_OFFSET_LOW);
  return (wk_place){wk_flat_u32(allocation, WK_PTE_ALLOCATION_MEMORY_ID),
                    offset == (size_t)offset ? (size_t)offset : SIZE_MAX};
}

wick_status wk_read_layout(wick_dtype dtype, wk_vector sizes, wk_vector order, wk_file_tensor *tensor,
                           wick_error *err) {
  WK_REQUIRE_SUPPORT(err, wk_dtype_size(dtype) > 0, "a tensor has dtype number %d, which Wick lacks",
                     (int)dtype);
  WK_REQUIRE_SUPPORT(err, sizes.count <= WK_MAX_RANK, "a tensor has %u dimensions; the limit is %d",
                     (unsigned)sizes.count, WK_MAX_RANK);
  *tensor = (wk_file_tensor){.type = {dtype, (int)sizes.count}, .name = ""};
  uint32_t seen = 0;
  for (uint32_t i = 0; i < sizes.count; i++) {
    uint32_t d = order.count == sizes.count ? wk_u8_at(order, i) : i;
    WK_REQUIRE_FILE(err,
                    (order.count == 0 || order.count == sizes.count) && d < sizes.count && !(seen >> d & 1),
                    "a tensor's dimension order is not a permutation of its dimensions");
    seen |= 1U << d;
    if (d != i) tensor->order = wk_vector_data(order);
    tensor->type.size[i] = wk_i32_at(sizes, i);
  }
  WK_REQUIRE_FILE(err, wk_measure(dtype, tensor->type.rank, tensor->type.size, &tensor->bytes),
                  "the tensor %s has impossible sizes", wk_type_text(NULL, &tensor->type).text);
  return WICK_OK;
}

// `data` runs from the tensor's start to the end of what holds it.
static wick_status find_stored(const wick_program *program, wk_table extra, uint32_t index, bool planned,
                               wk_bytes *data, wick_error *err) {
  wk_flat flat;
  wk_table root = wk_program_root(program, &flat), holder = wk_flat_table(root, WK_PTE_PROGRAM_CONSTANTS);
  if (planned) {
    uint32_t which = wk_flat_u32(extra, WK_PTE_EXTRA_MUTABLE_DATA_INDEX);
    holder = wk_flat_item(root, WK_PTE_PROGRAM_MUTABLE_DATA, which);
  }
  wk_vector offsets = wk_flat_vector(holder, WK_PTE_OFFSETS_ITEMS, 8);
  size_t offset = 0;
  if (planned || offsets.count > 0) {
    offset = wk_size_at(offsets, index);
    WK_TRY(wk_container_segment(&program->pte, wk_flat_u32(holder, WK_PTE_OFFSETS_SEGMENT), data, err));
  } else {
    wk_table buffer = wk_flat_item(root, WK_PTE_PROGRAM_INLINE_CONSTANTS, index);
    wk_vector bytes = wk_flat_vector(buffer, WK_PTE_BYTES_DATA, 1);
    *data = (wk_bytes){wk_vector_data(bytes), bytes.count};
  }
  WK_REQUIRE_FILE(err, !flat.damaged, "stored tensor %u is not in the file", (unsigned)index);
  if (offset > data->bytes) offset = data->bytes;
  *data = (wk_bytes){data->data + offset, data->bytes - offset};
  return WICK_OK;
}

wick_status wk_read_file_tensor(const wick_program *program, wk_table table, uint32_t *hint,
                                wk_file_tensor *tensor, wick_error *err) {
  WK_TRY(wk_read_layout(wk_flat_u8(table, WK_PTE_TENSOR_DTYPE), wk_flat_words(table, WK_PTE_TENSOR_SIZES),
                        wk_flat_vector(table, WK_PTE_TENSOR_DIM_ORDER, 1), tensor, err));
  wk_table extra = wk_flat_table(table, WK_PTE_TENSOR_EXTRA);
  WK_REQUIRE_SUPPORT(err, wk_flat_i32(table, WK_PTE_TENSOR_STORAGE_OFFSET) == 0,
                     "a tensor has a storage offset");
  WK_REQUIRE_SUPPORT(err, wk_flat_u8(extra, WK_PTE_EXTRA_DEVICE_TYPE) == 0,
                     "a tensor is not in the CPU's memory");
  tensor->dynamic = wk_flat_u8(table, WK_PTE_TENSOR_DYNAMISM) != WK_PTE_STATIC;
  tensor->place = wk_read_place(wk_flat_table(table, WK_PTE_TENSOR_ALLOCATION));
  tensor->name = wk_flat_string(extra, WK_PTE_EXTRA_NAME);

  wk_bytes data;
  if (wk_flat_bool(extra, WK_PTE_EXTRA_IS_EXTERNAL)) {
    WK_TRY(wk_program_named_data(program, tensor->name, hint, &data, err));
    if (program->check_weight) WK_TRY(program->check_weight(program, tensor, hint, err));
  } else {
    uint32_t index = wk_flat_u32(table, WK_PTE_TENSOR_DATA_INDEX);
    if (index == 0) return WICK_OK;
    WK_TRY(find_stored(program, extra, index, tensor->place.arena != 0, &data, err));
  }
  WK_REQUIRE_FILE(err, tensor->bytes <= data.bytes,
                  "a stored tensor needs %zu bytes, but the file has %zu for it", tensor->bytes, data.bytes);
  tensor->data = data.data;
  return WICK_OK;
}
