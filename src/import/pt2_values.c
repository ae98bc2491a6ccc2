// Tensor types, and the tensors that the archive stores.
#include "graph/constant.h"
#include "import/pt2_reader.h"

enum { STRIDED = 7 };

wick_dtype wk_pt2_dtype(const wk_pt2 *r, int64_t number) {
  static const struct {
    int number;
    wick_dtype dtype;
  } known[] = {{1, WICK_UINT8},      {2, WICK_INT8},        {3, WICK_INT16},   {4, WICK_INT32},
               {5, WICK_INT64},      {6, WICK_FLOAT16},     {7, WICK_FLOAT32}, {8, WICK_FLOAT64},
               {10, WICK_COMPLEX64}, {11, WICK_COMPLEX128}, {12, WICK_BOOL},   {13, WICK_BFLOAT16},
               {28, WICK_UINT16},    {34, WICK_UINT32}};
  for (size_t i = 0; i < WK_COUNT(known); i++) {
    if (known[i].number == number) return known[i].dtype;
  }
  const char *name = number == 9                    ? "complex32"
                     : number == 35                 ? "uint64"
                     : number >= 29 && number <= 33 ? "float8"
                                                    : NULL;
  wk_stop(r->job, WICK_UNSUPPORTED, "%s uses the dtype %s, which Wick lacks", r->archive->path,
          name ? name : wk_printf(r->job, "number %lld", (long long)number));
}

void wk_pt2_describe(wk_pt2 *r, json_object *meta, wk_val v) {
  json_object *sizes = wk_json_field(r, meta, "sizes", json_type_array);
  json_object *strides = wk_json_field(r, meta, "strides", json_type_array);
  size_t rank = wk_json_length(sizes);
  if (json_object_get_int(wk_json_field(r, meta, "layout", json_type_int)) != STRIDED) {
    wk_stop(r->job, WICK_UNSUPPORTED, "%s has a sparse tensor; make it dense before the export",
            r->archive->path);
  }
  if (rank > WK_MAX_RANK) {
    wk_stop(r->job, WICK_UNSUPPORTED, "%s has a tensor of rank %zu; the limit is %d", r->archive->path, rank,
            WK_MAX_RANK);
  }
  wk_layout *layout = WK_NEW(r->job, wk_layout);
  v->type = (wk_type){
      wk_pt2_dtype(r, json_object_get_int64(wk_json_field(r, meta, "dtype", json_type_int))), (int)rank, {0}};
  for (size_t d = 0; d < rank; d++) {
    v->type.size[d] = wk_pt2_size(r, wk_json_item(sizes, d));
    layout->stride[d] = wk_pt2_size(r, wk_json_item(strides, d));
    if (wk_dim_range(r->sym, v->type.size[d]).max < 0) wk_pt2_damaged(r, "a tensor has a negative size");
  }
  layout->offset = wk_pt2_size(r, wk_json_field(r, meta, "storage_offset", json_type_object));
  v->layout = layout;
}

// The same bytes from an earlier entry or file, if there are any, so that they are written once.
static const void *shared_bytes(wk_pt2 *r, const wk_entry *entry) {
  void **slot =
      wk_map_slot(r->job, &r->imports->weights, (uint64_t[]){entry->crc, entry->bytes}, 2 * sizeof(uint64_t));
  if (!*slot) *slot = (void *)entry->data;
  return *slot == entry->data || memcmp(*slot, entry->data, entry->bytes) == 0 ? *slot : entry->data;
}

// An entry is a whole storage, of which a tensor is a strided view.
static wk_tensor view_into(wk_pt2 *r, const wk_entry *entry, wk_val described, const char *name) {
  wk_tensor view = {described->type, {0}, (void *)shared_bytes(r, entry)};
  if (!wk_type_is_static(r->sym, &view.type))
    wk_pt2_damaged(r, "the stored tensor %s has a symbolic size", name);
  if (wk_numel(NULL, &view.type) == 0) return view;
  if (entry->bytes == 0) {
    wk_stop(r->job, WICK_BAD_FILE,
            "the weight %s has no data, as on the meta device; load real weights before the export", name);
  }
  int64_t offset = described->layout->offset, last = offset;
  bool is_sound = offset >= 0;
  for (int d = 0; d < view.type.rank; d++) {
    view.stride[d] = view.type.size[d] > 1 ? described->layout->stride[d] : 0;
    is_sound &= view.stride[d] >= 0;
    last = wk_dim_add(NULL, last, wk_dim_mul(NULL, view.stride[d], view.type.size[d] - 1));
  }
  if (!is_sound || (uint64_t)last >= entry->bytes / wk_dtype_size(view.type.dtype)) {
    wk_pt2_damaged(r, "the stored tensor %s reaches outside its entry", name);
  }
  view.data = wk_element(&view, offset);
  return view;
}

wk_val wk_pt2_stored_tensor(wk_pt2 *r, const char *name) {
  json_object *weight = wk_pt2_config_of(r, r->weights, name);
  json_object *config = weight ? weight : wk_pt2_config_of(r, r->constants, name);
  if (!config) wk_pt2_damaged(r, "it does not store the tensor %s", name);
  if (json_object_get_boolean(json_object_object_get(config, "use_pickle"))) {
    wk_stop(r->job, WICK_UNSUPPORTED,
            "%s is pickled, as a tensor subclass is; save program.run_decompositions({}) instead", name);
  }
  json_object *meta = wk_json_field(r, config, "tensor_meta", json_type_object);
  const char *path = wk_printf(r->job, "%sdata/%s/%s", r->root, weight ? "weights" : "constants",
                               wk_json_text(r, config, "path_name"));
  const char *key = wk_printf(r->job, "%s %s", path, wk_json_printed(r->job, meta, JSON_C_TO_STRING_PLAIN));
  wk_val tied = wk_map_get_text(&r->stored_tensors, key);
  if (tied) return tied;

  const wk_entry *entry = wk_archive_read(r->archive, path);
  if (!entry) wk_pt2_damaged(r, "the entry %s is missing", path);
  struct wk_value described = {0};
  wk_pt2_describe(r, meta, &described);
  wk_tensor view = view_into(r, entry, &described, name);
  wk_val v = wk_constant_new(r->graph, &view, name);
  wk_layout layout = *described.layout;
  layout.storage = entry;
  v->layout = wk_duplicate(r->job, &layout, sizeof layout);
  *wk_map_text_slot(r->job, &r->stored_tensors, key) = v;
  return v;
}
