// A failure is a status and a message, made with no heap and no stdio.
#pragma once

#include <stdarg.h>

#include "wick/wick.h"

#if defined(__GNUC__)
#define WK_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#else
#define WK_PRINTF(format_index)
#endif

#define WK_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define WK_TRY(call)                      \
  do {                                    \
    wick_status tried_ = (call);          \
    if (tried_ != WICK_OK) return tried_; \
  } while (0)

// Returns from the calling function with `status` and a message unless `ok` holds.
#define WK_REQUIRE_OR(status, err, ok, ...)              \
  do {                                                   \
    if (!(ok)) return wk_fail(err, status, __VA_ARGS__); \
  } while (0)
#define WK_REQUIRE(err, ok, ...) WK_REQUIRE_OR(WICK_BAD_INPUT, err, ok, __VA_ARGS__)
#define WK_REQUIRE_FILE(err, ok, ...) WK_REQUIRE_OR(WICK_BAD_FILE, err, ok, __VA_ARGS__)
#define WK_REQUIRE_SUPPORT(err, ok, ...) WK_REQUIRE_OR(WICK_UNSUPPORTED, err, ok, __VA_ARGS__)

// Sets the message, if `err` is not NULL, and yields `status`. A macro, so that analysers see the status.
#define wk_fail(err, status, ...) (wk_set_message(err, __VA_ARGS__), (status))
WK_PRINTF(2) void wk_set_message(wick_error *err, const char *format, ...);

// Adds text to the end of the message, if `err` is not NULL.
WK_PRINTF(2) void wk_append(wick_error *err, const char *format, ...);

// Adds where a failure happened to the end of its message. Does nothing to WICK_OK. Returns `status`.
WK_PRINTF(3) wick_status wk_note(wick_error *err, wick_status status, const char *format, ...);

// The build for firmware. Every check stays, but its message is only its place: "line 042 near 0x00001a3c".
// It also has nothing that only the hosted layer could use.
#ifdef WICK_SMALL
enum { WK_SMALL = true };
void wk_set_place(wick_error *err, unsigned line);
static inline wick_status wk_unnoted(wick_status status) { return status; }
// The arguments are still checked, but not evaluated.
#define wk_append(err, ...) (0 ? (wk_append)(err, __VA_ARGS__) : (void)0)
#define wk_set_message(err, ...) (wk_append(err, __VA_ARGS__), wk_set_place(err, __LINE__))
#define wk_note(err, status, ...) (wk_append(err, __VA_ARGS__), wk_unnoted(status))
#else
enum { WK_SMALL = false };
#endif

// A small snprintf: %s, %.*s, %c, %g, and %d, %u, %x with l, ll or z. Returns the length written.
WK_PRINTF(3) size_t wk_format(char *text, size_t capacity, const char *format, ...);
size_t wk_format_list(char *text, size_t capacity, const char *format, va_list args);

// A short text returned by value, for use inside one call: wk_fail(err, s, "%s", wk_type_text(...).text).
typedef struct {
  char text[120];
} wk_text;
