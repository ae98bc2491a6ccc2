#include "host/npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/output_file.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, VERSION_1_PREFIX = 10, VERSION_2_PREFIX = 12, MAX_HEADER = 10000, ALIGNMENT = 64 };

static const struct {
  const char *code;
  wick_dtype dtype;
} dtypes[] = {
    {"b1", WICK_BOOL},      {"u1", WICK_UINT8},       {"i1", WICK_INT8},    {"u2", WICK_UINT16},
    {"i2", WICK_INT16},     {"u4", WICK_UINT32},      {"i4", WICK_INT32},   {"i8", WICK_INT64},
    {"u8", WICK_INT64},     {"f2", WICK_FLOAT16},     {"f4", WICK_FLOAT32}, {"f8", WICK_FLOAT64},
    {"c8", WICK_COMPLEX64}, {"c16", WICK_COMPLEX128},
};

typedef struct {
  char code[16]; // the dtype without its byte order: "f4"
  bool big_endian, fortran_order;
  wk_type type;
} header;

static bool is_text(const header *h) { return h->code[0] == 'U' || h->code[0] == 'S'; }

bool wk_is_npy(const void *file, size_t bytes) {
  return bytes >= MAGIC_BYTES && memcmp(file, magic, MAGIC_BYTES) == 0;
}

// ---- The header: a Python dict such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } ----

static const char *skip_spaces(const char *at) {
  while (isspace((unsigned char)*at)) at++;
  return at;
}

static const char *value_of(const char *dict, const char *key) {
  const char *at = strstr(dict, key);
  at = at ? strchr(at, ':') : NULL;
  return at ? skip_spaces(at + 1) : "";
}

static wick_status parse_descr(const char *at, header *h, wick_error *err) {
  WK_REQUIRE(err, *at != '[', "it holds records with named fields; save one plain array");
  WK_REQUIRE_FILE(err, *at == '\'' || *at == '"', "its header has no dtype");
  h->big_endian = *++at == '>';
  if (*at && strchr("<>|=", *at)) at++;
  wk_format(h->code, sizeof h->code, "%.*s", (int)strcspn(at, "'\""), at);
  if (is_text(h)) {
    h->type.dtype = h->code[0] == 'U' ? WICK_UINT32 : WICK_UINT8;
    return WICK_OK;
  }
  for (size_t i = 0; i < WK_COUNT(dtypes); i++) {
    h->type.dtype = dtypes[i].dtype;
    if (strcmp(h->code, dtypes[i].code) == 0) return WICK_OK;
  }
  WK_REQUIRE(err, h->code[0] != 'O', "it holds pickled Python objects; save an array of numbers");
  return wk_fail(err, WICK_UNSUPPORTED, "its dtype '%s' is not one that PyTorch models take", h->code);
}

static wick_status append_size(const char **at, wk_type *type, wick_error *err) {
  WK_REQUIRE_FILE(err, isdigit((unsigned char)**at), "its header has a damaged shape");
  WK_REQUIRE_SUPPORT(err, type->rank < WK_MAX_RANK, "it has more than %d dimensions", WK_MAX_RANK);
  char *end = NULL;
  errno = 0;
  type->size[type->rank++] = strtoll(*at, &end, 10);
  WK_REQUIRE_FILE(err, errno == 0, "its header has a size that is too large");
  *at = end;
  return WICK_OK;
}

static wick_status parse_shape(const char *at, wk_type *type, wick_error *err) {
  WK_REQUIRE_FILE(err, *at == '(', "its header has no shape");
  for (at = skip_spaces(at + 1); *at != ')';) {
    WK_TRY(append_size(&at, type, err));
    at = skip_spaces(at + (*at == 'L')); // Python 2 wrote 3L
    if (*at == ',') at = skip_spaces(at + 1);
  }
  return WICK_OK;
}

static wick_status parse_header(const uint8_t *file, size_t bytes, header *h, size_t *end, wick_error *err) {
  WK_REQUIRE_FILE(err, wk_is_npy(file, bytes), "it is not a .npy file");
  WK_REQUIRE_FILE(err, bytes >= VERSION_2_PREFIX, "it is cut short in its header");
  unsigned version = file[MAGIC_BYTES];
  WK_REQUIRE_SUPPORT(err, version >= 1 && version <= 3, "it has .npy version %u; 1 to 3 are known", version);
  size_t start = version == 1 ? VERSION_1_PREFIX : VERSION_2_PREFIX, length = 0;
  for (size_t i = start; i-- > MAGIC_BYTES + 2;) length = length << 8 | file[i];
  WK_REQUIRE_FILE(err, length <= bytes - start, "it is cut short in its header");
  WK_REQUIRE_SUPPORT(err, length <= MAX_HEADER, "its header has %zu bytes; the limit is %d", length,
                     MAX_HEADER);
  char dict[MAX_HEADER + 1];
  memcpy(dict, file + start, length);
  dict[length] = '\0';
  *end = start + length;

  WK_TRY(parse_descr(value_of(dict, "descr"), h, err));
  const char *order = value_of(dict, "fortran_order");
  h->fortran_order = strncmp(order, "True", 4) == 0;
  WK_REQUIRE_FILE(err, h->fortran_order || strncmp(order, "False", 5) == 0, "its header has no order");
  WK_TRY(parse_shape(value_of(dict, "shape"), &h->type, err));
  if (!is_text(h)) return WICK_OK;
  WK_REQUIRE(err, h->type.rank == 0, "it holds strings; save an array of numbers");
  const char *characters = h->code + 1;
  return append_size(&characters, &h->type, err);
}

// ---- The elements ----

static void swap_bytes(uint8_t *data, size_t bytes, size_t word) {
  for (uint8_t *at = data; at < data + bytes; at += word) {
    for (size_t i = 0; i < word / 2; i++) {
      uint8_t low = at[i];
      at[i] = at[word - 1 - i];
      at[word - 1 - i] = low;
    }
  }
}

// In place, since no character is longer in UTF-8 than in UTF-32.
static void utf32_to_utf8(void *data, size_t count) {
  static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
  uint8_t *to = data;
  for (size_t i = 0; i < count; i++) {
    uint32_t c = 0;
    memcpy(&c, (uint8_t *)data + i * sizeof c, sizeof c);
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    *to++ = (uint8_t)(lead[more] | c >> (6 * more));
    while (more-- > 0) *to++ = (uint8_t)(0x80 | (c >> (6 * more) & 0x3f));
  }
  *to = '\0';
}

static wick_status normalise(const header *h, void *data, size_t bytes, wick_error *err) {
  size_t element = wk_dtype_size(h->type.dtype), count = bytes / element;
  if (h->big_endian) swap_bytes(data, bytes, wk_is_complex(h->type.dtype) ? element / 2 : element);
  if (h->code[0] == 'U') utf32_to_utf8(data, count);
  if (h->code[0] == 'S') ((char *)data)[count] = '\0';
  if (h->type.dtype == WICK_BOOL)
    for (uint8_t *at = data; at < (uint8_t *)data + count; at++) *at = *at != 0;
  if (strcmp(h->code, "u8") == 0)
    for (size_t i = 0; i < count; i++)
      WK_REQUIRE(err, ((int64_t *)data)[i] >= 0, "it holds a uint64 that is too large for int64");
  return WICK_OK;
}

wick_status wk_npy_decode(const void *file, size_t bytes, wk_npy *array, wick_error *err) {
  header h = {0};
  size_t start = 0;
  WK_TRY(parse_header(file, bytes, &h, &start, err));
  size_t needed = wk_type_bytes(&h.type);
  WK_REQUIRE_FILE(err, needed <= bytes - start, "it is cut short: %s takes %zu bytes, and it has %zu",
                  wk_type_text(NULL, &h.type).text, needed, bytes - start);
  void *data = malloc(needed + 1);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, data, "no memory for its %zu bytes", needed);
  memcpy(data, (const uint8_t *)file + start, needed);
  wick_status status = normalise(&h, data, needed, err);
  if (status != WICK_OK) {
    free(data);
    return status;
  }
  *array = (wk_npy){.tensor = wk_dense(&h.type, data), .is_text = is_text(&h)};
  if (h.fortran_order && needed > 0)
    for (int d = 0; d < h.type.rank; d++)
      array->tensor.stride[d] = d ? array->tensor.stride[d - 1] * h.type.size[d - 1] : 1;
  return WICK_OK;
}

// Returns the header's length. The longest, at rank 16, is under 512 bytes.
static size_t format_header(char *text, size_t capacity, const wk_type *type) {
  size_t entry = 0, n = VERSION_1_PREFIX;
  while (entry + 1 < WK_COUNT(dtypes) && dtypes[entry].dtype != type->dtype) entry++;
  n += wk_format(text + n, capacity - n, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                 wk_dtype_size(type->dtype) == 1 ? '|' : '<', dtypes[entry].code);
  for (int d = 0; d < type->rank; d++)
    n += wk_format(text + n, capacity - n, "%lld,", (long long)type->size[d]);
  n += wk_format(text + n, capacity - n, "), }");
  while ((n + 1) % ALIGNMENT) text[n++] = ' ';
  text[n++] = '\n';
  size_t length = n - VERSION_1_PREFIX;
  const uint8_t version_and_length[] = {1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
  memcpy(text, magic, MAGIC_BYTES);
  memcpy(text + MAGIC_BYTES, version_and_length, sizeof version_and_length);
  return n;
}

static wick_status write_array(wk_output_file *file, const wk_tensor *dense, wick_error *err) {
  char text[1024];
  WK_TRY(wk_output_write(file, text, format_header(text, sizeof text, &dense->type), err));
  WK_TRY(wk_output_write(file, dense->data, wk_type_bytes(&dense->type), err));
  return wk_output_commit(file, err);
}

wick_status wk_npy_write(const char *path, const wk_tensor *tensor, wick_error *err) {
  wk_tensor dense = *tensor;
  void *copy = NULL;
  if (tensor->type.dtype == WICK_BFLOAT16 || !wk_is_dense(tensor)) {
    wk_type type = tensor->type;
    if (type.dtype == WICK_BFLOAT16) type.dtype = WICK_FLOAT32;
    copy = malloc(wk_type_bytes(&type) + 1);
    WK_REQUIRE_OR(WICK_NO_MEMORY, err, copy, "no memory to write %s", path);
    dense = wk_dense(&type, copy);
    wk_copy(&dense, tensor);
  }
  wk_output_file file = {0};
  wick_status status = wk_output_open(path, &file, err);
  if (status == WICK_OK) status = write_array(&file, &dense, err);
  wk_output_abandon(&file);
  free(copy);
  return status;
}
