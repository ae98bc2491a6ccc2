#include "base/error.h"

#include <math.h>
#include <string.h>

typedef struct {
  char *text;
  size_t length, capacity;
} writer;

static void put(writer *w, char c) {
  if (w->length + 1 < w->capacity) w->text[w->length++] = c;
}

static void put_text(writer *w, const char *text, size_t limit) {
  for (size_t i = 0; i < limit && text[i]; i++) put(w, text[i]);
}

static void put_digits(writer *w, uint64_t value, unsigned base) {
  char digits[20];
  int count = 0;
  do {
    digits[count++] = "0123456789abcdef"[value % base];
    value /= base;
  } while (value);
  while (count) put(w, digits[--count]);
}

static void put_signed(writer *w, int64_t value) {
  if (value < 0) put(w, '-');
  put_digits(w, value < 0 ? 0 - (uint64_t)value : (uint64_t)value, 10);
}

// Six significant digits, as printf's %g gives.
static void put_real(writer *w, double value) {
  if (value < 0) put(w, '-');
  value = value < 0 ? -value : value;
  if (!isfinite(value) || value == 0) {
    put_text(w, value == 0 ? "0" : isnan(value) ? "nan" : "inf", 3);
    return;
  }
  int exponent = 0;
  for (; value >= 9.999995; exponent++) value /= 10;
  for (; value < 0.9999995; exponent--) value *= 10;
  uint32_t digits = (uint32_t)lround(value * 1e5);
  bool scientific = exponent < -4 || exponent > 5;
  int place = scientific ? 0 : exponent; // of the next digit: 0 is the units
  if (place < 0) put_text(w, "0.000", (size_t)(1 - place));
  for (uint32_t unit = 100000; unit && (digits || place >= 0); unit /= 10, place--) {
    put(w, (char)('0' + digits / unit));
    digits %= unit;
    if (place == 0 && digits) put(w, '.');
  }
  if (scientific) {
    put(w, 'e');
    put_signed(w, exponent);
  }
}

static int64_t take_signed(va_list *args, char width) {
  if (width == 'L') return va_arg(*args, long long);
  if (width == 'l') return va_arg(*args, long);
  return width == 'z' ? (int64_t)va_arg(*args, size_t) : va_arg(*args, int);
}

static uint64_t take_unsigned(va_list *args, char width) {
  if (width == 'L') return va_arg(*args, unsigned long long);
  if (width == 'l') return va_arg(*args, unsigned long);
  return width == 'z' ? va_arg(*args, size_t) : va_arg(*args, unsigned);
}

// Writes one conversion and returns its last character.
static const char *put_conversion(writer *w, const char *at, va_list *args) {
  size_t limit = SIZE_MAX;
  if (at[0] == '.' && at[1] == '*') {
    limit = (size_t)va_arg(*args, int);
    at += 2;
  }
  char width = 0;
  for (; *at == 'l' || *at == 'z'; at++) width = (char)(width ? 'L' : *at);
  switch (*at) {
    case 's': {
      const char *text = va_arg(*args, const char *);
      put_text(w, text ? text : "-", limit);
      break;
    }
    case 'c': put(w, (char)va_arg(*args, int)); break;
    case 'd': put_signed(w, take_signed(args, width)); break;
    case 'u': put_digits(w, take_unsigned(args, width), 10); break;
    case 'x': put_digits(w, take_unsigned(args, width), 16); break;
    case 'g': put_real(w, va_arg(*args, double)); break;
    default: put(w, *at);
  }
  return at;
}

size_t wk_format_list(char *text, size_t capacity, const char *format, va_list args) {
  writer w = {text, 0, capacity};
  va_list rest;
  va_copy(rest, args);
  for (const char *at = format; *at; at++) {
    if (*at == '%' && at[1]) {
      at = put_conversion(&w, at + 1, &rest);
    } else {
      put(&w, *at);
    }
  }
  va_end(rest);
  if (capacity) text[w.length] = 0;
  return w.length;
}

size_t wk_format(char *text, size_t capacity, const char *format, ...) {
  va_list args;
  va_start(args, format);
  size_t length = wk_format_list(text, capacity, format, args);
  va_end(args);
  return length;
}

#ifdef WICK_SMALL
static void put_backwards(char *end, uintptr_t value, unsigned base) {
  for (; value; value /= base) *--end = (char)(value % base + (value % base < 10 ? '0' : 'a' - 10));
}

// The address says which file the line is in, for less than the files' names would cost.
void wk_set_place(wick_error *err, unsigned line) {
  static const char form[] = "line 000 near 0x00000000";
  if (!err) return;
  memcpy(err->text, form, sizeof form);
  put_backwards(err->text + strlen("line 000"), line, 10);
  put_backwards(err->text + strlen(form), (uint32_t)(uintptr_t)__builtin_return_address(0), 16);
}
#else
void wk_set_message(wick_error *err, const char *format, ...) {
  if (!err) return;
  va_list args;
  va_start(args, format);
  wk_format_list(err->text, sizeof err->text, format, args);
  va_end(args);
}

static void append_list(wick_error *err, const char *format, va_list args) {
  size_t length = strlen(err->text);
  wk_format_list(err->text + length, sizeof err->text - length, format, args);
}

void wk_append(wick_error *err, const char *format, ...) {
  if (!err) return;
  va_list args;
  va_start(args, format);
  append_list(err, format, args);
  va_end(args);
}

wick_status wk_note(wick_error *err, wick_status status, const char *format, ...) {
  if (status == WICK_OK || !err) return status;
  wk_append(err, ", ");
  va_list args;
  va_start(args, format);
  append_list(err, format, args);
  va_end(args);
  return status;
}
#endif
