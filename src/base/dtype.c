#include "base/dtype.h"

#include <math.h>
#include <string.h>

#include "base/error.h"

enum { BOOLEAN, INTEGER, FLOATING, COMPLEX };

typedef struct {
  uint8_t dtype, size, category;
  bool is_signed;
} dtype_row;

// clang-format off
#define DTYPES(ROW) \
  ROW(WICK_FLOAT32, 4, FLOATING, true, "float32") \
  ROW(WICK_INT64, 8, INTEGER, true, "int64") \
  ROW(WICK_BOOL, 1, BOOLEAN, false, "bool") \
  ROW(WICK_UINT8, 1, INTEGER, false, "uint8") \
  ROW(WICK_INT8, 1, INTEGER, true, "int8") \
  ROW(WICK_INT16, 2, INTEGER, true, "int16") \
  ROW(WICK_INT32, 4, INTEGER, true, "int32") \
  ROW(WICK_FLOAT16, 2, FLOATING, true, "float16") \
  ROW(WICK_BFLOAT16, 2, FLOATING, true, "bfloat16") \
  ROW(WICK_FLOAT64, 8, FLOATING, true, "float64") \
  ROW(WICK_COMPLEX64, 8, COMPLEX, true, "complex64") \
  ROW(WICK_COMPLEX128, 16, COMPLEX, true, "complex128") \
  ROW(WICK_UINT16, 2, INTEGER, false, "uint16") \
  ROW(WICK_UINT32, 4, INTEGER, false, "uint32") \
  ROW(0, 0, BOOLEAN, false, "an unknown dtype")
// clang-format on

// The names are apart, so that firmware links them only if it prints them.
#define FACTS(dtype, size, category, is_signed, name) {dtype, size, category, is_signed},
#define NAME(dtype, size, category, is_signed, name) name,
static const dtype_row rows[] = {DTYPES(FACTS)};
static const char *const names[] = {DTYPES(NAME)};

static const dtype_row *row_of(wick_dtype dtype) {
  const dtype_row *row = rows;
  while (row->size && row->dtype != dtype) row++;
  return row;
}

size_t wk_dtype_size(wick_dtype dtype) { return row_of(dtype)->size; }
const char *wk_dtype_name(wick_dtype dtype) { return names[row_of(dtype) - rows]; }
int wk_dtype_category(wick_dtype dtype) { return row_of(dtype)->category; }
bool wk_is_float(wick_dtype dtype) { return wk_dtype_category(dtype) == FLOATING; }
bool wk_is_complex(wick_dtype dtype) { return wk_dtype_category(dtype) == COMPLEX; }
bool wk_is_integer(wick_dtype dtype) { return wk_dtype_category(dtype) == INTEGER; }

int64_t wk_dtype_max(wick_dtype dtype) {
  const dtype_row *row = row_of(dtype);
  if (row->category == BOOLEAN) return 1;
  return row->size >= 8 ? INT64_MAX : (INT64_C(1) << (8 * row->size - row->is_signed)) - 1;
}

int64_t wk_dtype_min(wick_dtype dtype) { return row_of(dtype)->is_signed ? -wk_dtype_max(dtype) - 1 : 0; }

wick_dtype wk_promote(wick_dtype a, wick_dtype b) {
  const dtype_row *x = row_of(a), *y = row_of(b);
  if (a == b) return a;
  if ((a == WICK_COMPLEX64 && b == WICK_FLOAT64) || (b == WICK_COMPLEX64 && a == WICK_FLOAT64)) {
    return WICK_COMPLEX128;
  }
  if (x->category != y->category) return x->category > y->category ? a : b;
  if (x->category == FLOATING && x->size == y->size) return WICK_FLOAT32; // float16 with bfloat16
  const dtype_row *wide = x->size > y->size || (x->size == y->size && !x->is_signed) ? x : y;
  if (wide->is_signed || x->is_signed == y->is_signed) return (wick_dtype)wide->dtype;
  return wide->size == 1 ? WICK_INT16 : wide->size == 2 ? WICK_INT32 : WICK_INT64; // room for both signs
}

static uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static float from_float16(uint16_t half) {
  uint32_t exponent = (half >> 10) & 31, fraction = half & 1023;
  float magnitude = exponent == 0 ? (float)fraction * 0x1p-24F
                                  : float_of((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
  return half & 0x8000 ? -magnitude : magnitude;
}

// Drops the low `count` bits, rounding to even.
static uint32_t shift_rounding(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

static uint16_t to_float16(float value) {
  uint32_t sign = (bits_of(value) >> 16) & 0x8000;
  float magnitude = fabsf(value);
  if (isnan(value)) return (uint16_t)(sign | 0x7e00);
  if (magnitude >= 65520) return (uint16_t)(sign | 0x7c00);
  if (magnitude < 0x1p-14F) return (uint16_t)(sign | (uint32_t)nearbyintf(magnitude * 0x1p24F));
  return (uint16_t)(sign | shift_rounding(bits_of(magnitude) - (112U << 23), 13));
}

static uint16_t to_bfloat16(float value) {
  return isnan(value) ? 0x7fc0 : (uint16_t)shift_rounding(bits_of(value), 16);
}

// C leaves a real that no integer holds undefined. This gives what PyTorch gives on x86.
static int64_t truncate_real(wk_real value) {
  return value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : INT64_MIN;
}

wk_real wk_load_real(wick_dtype dtype, const void *data, int64_t offset) {
  switch (dtype) {
    case WICK_FLOAT32: return ((const float *)data)[offset];
    case WICK_FLOAT64: return ((const double *)data)[offset];
    case WICK_FLOAT16: return from_float16(((const uint16_t *)data)[offset]);
    case WICK_BFLOAT16: return float_of((uint32_t)((const uint16_t *)data)[offset] << 16);
    case WICK_COMPLEX64: return ((const float *)data)[2 * offset];
    case WICK_COMPLEX128: return ((const double *)data)[2 * offset];
    default: return (wk_real)wk_load_int(dtype, data, offset);
  }
}

int64_t wk_load_int(wick_dtype dtype, const void *data, int64_t offset) {
  switch (dtype) {
    case WICK_INT64: return ((const int64_t *)data)[offset];
    case WICK_INT32: return ((const int32_t *)data)[offset];
    case WICK_INT16: return ((const int16_t *)data)[offset];
    case WICK_INT8: return ((const int8_t *)data)[offset];
    case WICK_UINT8: return ((const uint8_t *)data)[offset];
    case WICK_UINT16: return ((const uint16_t *)data)[offset];
    case WICK_UINT32: return ((const uint32_t *)data)[offset];
    case WICK_BOOL: return ((const uint8_t *)data)[offset] != 0;
    default: return wk_dtype_size(dtype) ? truncate_real(wk_load_real(dtype, data, offset)) : 0;
  }
}

void wk_store_real(wick_dtype dtype, void *data, int64_t offset, wk_real value) {
  switch (dtype) {
    case WICK_FLOAT32: ((float *)data)[offset] = (float)value; break;
    case WICK_FLOAT64: ((double *)data)[offset] = value; break;
    case WICK_FLOAT16: ((uint16_t *)data)[offset] = to_float16((float)value); break;
    case WICK_BFLOAT16: ((uint16_t *)data)[offset] = to_bfloat16((float)value); break;
    case WICK_COMPLEX64:
      ((float *)data)[2 * offset] = (float)value;
      ((float *)data)[2 * offset + 1] = 0;
      break;
    case WICK_COMPLEX128:
      ((double *)data)[2 * offset] = value;
      ((double *)data)[2 * offset + 1] = 0;
      break;
    case WICK_BOOL: ((uint8_t *)data)[offset] = value != 0; break;
    default: wk_store_int(dtype, data, offset, truncate_real(value));
  }
}

void wk_store_int(wick_dtype dtype, void *data, int64_t offset, int64_t value) {
  switch (dtype) {
    case WICK_INT64: ((int64_t *)data)[offset] = value; break;
    case WICK_INT32:
    case WICK_UINT32: ((uint32_t *)data)[offset] = (uint32_t)value; break;
    case WICK_INT16:
    case WICK_UINT16: ((uint16_t *)data)[offset] = (uint16_t)value; break;
    case WICK_INT8:
    case WICK_UINT8: ((uint8_t *)data)[offset] = (uint8_t)value; break;
    case WICK_BOOL: ((uint8_t *)data)[offset] = value != 0; break;
    default:
      if (wk_dtype_size(dtype)) wk_store_real(dtype, data, offset, (wk_real)value);
  }
}

// Room for one element, as any of the types that the stores above use.
typedef union {
  double f64[2];
  float f32[2];
  int64_t i64;
  uint32_t u32;
  uint16_t u16;
  uint8_t u8;
} any_element;

wk_real wk_round_to(wick_dtype dtype, wk_real value) {
  if (dtype == WICK_FLOAT32) return (float)value;
  any_element element = {{0}};
  wk_store_real(dtype, &element, 0, value);
  return wk_load_real(dtype, &element, 0);
}

int64_t wk_wrap_to(wick_dtype dtype, int64_t value) {
  any_element element = {{0}};
  wk_store_int(dtype, &element, 0, value);
  return wk_load_int(dtype, &element, 0);
}
