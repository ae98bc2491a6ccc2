// The cpu delegate's payload: all that its compile side and its run side share. Little-endian.
//
// After the header come, in order, its size rows, buffers, views, steps, arguments, words and text.
// An output that updates an input starts with that input's contents, and may be the same bytes.
// A "slot" is the index of a size row, and stands for that row's value at the current input shapes.
#pragma once

#include <stdint.h>

enum { WK_CPU_MAGIC = 0x75706377, WK_CPU_VERSION = 1 }; // "wcpu"

// A matrix of N columns and depth K is stored as [ceil(N / 16)][K][16], padded with zeros, for every
// instruction set. Those of matmul, projections, convolution and embedding, and winograd's if it transforms
// them, may be bfloat16 or float16.
enum { WK_CPU_PANEL = 16 };

// What each thread has to itself during a step. The compile side fuses only what fits.
enum { WK_CPU_WORKSPACE_FLOATS = 1 << 18 };

typedef struct {
  uint32_t magic, version;
  uint32_t input_count, output_count;
  uint32_t row_count, buffer_count, view_count, step_count, word_count, text_bytes;
  uint64_t scratch_bytes; // what the buffers' planned sizes need
} wk_cpu_header;

typedef enum { WK_CPU_IN_SCRATCH, WK_CPU_IN_ARGUMENT, WK_CPU_IN_DATA } wk_cpu_place;

typedef struct {
  uint32_t place;
  uint32_t source; // the argument's index, or where in the text the named data's key is
  uint32_t bytes; // a slot
  int32_t first, last; // the steps that may use it, if it is in scratch
  uint32_t reserved;
  uint64_t planned_bytes;
} wk_cpu_buffer_record;

#define WK_CPU_ABSENT UINT32_MAX

typedef struct {
  uint32_t buffer; // WK_CPU_ABSENT for an optional operand that is left out
  uint32_t dtype, rank;
  uint32_t offset; // a slot, in elements
  uint32_t shape; // where in the words the slots of its sizes are, followed by those of its strides
} wk_cpu_view_record;

typedef struct {
  uint32_t kind;
  uint32_t first_view; // its inputs, then its outputs, then the results that a diff is shown
  uint32_t input_count, output_count, shown_count;
  uint32_t params, param_words; // a range of the words
} wk_cpu_step_record;

typedef struct {
  uint32_t kind; // a wick_kind: a tensor, an int or a bool
  uint32_t index; // a tensor's view, which is dense, or a scalar's slot
} wk_cpu_argument_record;

// ---- Steps ----
// Operands are float32 with a last stride of 1 unless said otherwise; `?` marks one that may be absent.
// Images are [batch, height, width, channels]. New kinds go at the end.

#define WK_CPU_EACH_KIND(X) \
  X(copy)                   \
  X(elementwise)            \
  X(pack)                   \
  X(matmul)                 \
  X(convolution)            \
  X(depthwise)              \
  X(pool)                   \
  X(reduce)                 \
  X(norm)                   \
  X(softmax)                \
  X(attention)              \
  X(embedding)              \
  X(winograd)               \
  X(band)                   \
  X(resize)                 \
  X(gather)                 \
  X(compare)                \
  X(projections)            \
  X(put)                    \
  X(rotary)

// The steps of run/integer, which payload_grouped.h and payload_int8.h describe.
#define WK_CPU_EACH_INTEGER_KIND(X) \
  X(grouped)                        \
  X(grouped_embedding)              \
  X(int8_linear) X(int8_convolution) X(int8_depthwise) X(int8_pool) X(int8_map) X(int8_embedding)

#define WK_CPU_KIND_NAME(name) WK_CPU_STEP_##name,
typedef enum {
  WK_CPU_STEP_reference,
  WK_CPU_EACH_KIND(WK_CPU_KIND_NAME) WK_CPU_LAST_FLOAT_STEP = 63, // so that either list can grow
  WK_CPU_EACH_INTEGER_KIND(WK_CPU_KIND_NAME) WK_CPU_STEP_COUNT
} wk_cpu_kind;

// reference: an operator's own shape rule and kernel, on tensors of any dtype and strides.
// Its words are where the kernel's name is in the text, then each argument as a wk_kind and: for a tensor
// nothing, since it is the next input; an int's or a bool's slot; a double's two halves; a string's place in
// the text; a list's count and its items, each likewise.
enum { WK_CPU_REFERENCE_ARGS = 12, WK_CPU_REFERENCE_ITEMS = 32, WK_CPU_REFERENCE_RESULTS = 3 };

// copy: (x?) -> y, of one dtype and shape, with any strides. Without x it writes zeros.

// elementwise: (inputs...) -> y, all of y's shape, with any strides. Inputs may have any real dtype, and y may
// be bool. All is computed in float32, with truth as 1 or 0.
// Its words are instructions. Values are numbered: the inputs, then each instruction's result; y is the last.
typedef enum {
  WK_CPU_IDENTITY,
  WK_CPU_CLAMP, // to [p, q]
  WK_CPU_GELU,
  WK_CPU_GELU_TANH,
  WK_CPU_SILU,
  WK_CPU_HARDSWISH,
  WK_CPU_HARDSIGMOID,
  WK_CPU_SIGMOID,
  WK_CPU_TANH,
  WK_CPU_LEAKY_RELU, // of slope p
  WK_CPU_ELU, // q a where a > 0, else p (exp(r a) - 1)
  WK_CPU_NEG,
  WK_CPU_ABS,
  WK_CPU_SQRT,
  WK_CPU_RSQRT,
  WK_CPU_RECIPROCAL,
  WK_CPU_EXP,
  WK_CPU_ERF,
  WK_CPU_LOG,
  WK_CPU_SIN,
  WK_CPU_COS,
  WK_CPU_SQUARE,
  WK_CPU_CUBE,
  WK_CPU_POWER, // a to the p
  WK_CPU_EXPM1,
  WK_CPU_LOG1P,
  WK_CPU_FLOOR,
  WK_CPU_CEIL,
  WK_CPU_ROUND, // to even
  WK_CPU_TRUNC,
  WK_CPU_NOT,
  WK_CPU_UNARY_END,
  WK_CPU_ADD = 64, // a + p b
  WK_CPU_MUL,
  WK_CPU_DIV,
  WK_CPU_MAXIMUM,
  WK_CPU_MINIMUM,
  WK_CPU_WHERE, // b where a is not 0, else c
  WK_CPU_EQ,
  WK_CPU_NE,
  WK_CPU_LT,
  WK_CPU_LE,
  WK_CPU_GT,
  WK_CPU_GE,
  WK_CPU_OPCODE_END,
} wk_cpu_opcode;

typedef struct {
  uint32_t opcode;
  float p, q, r;
} wk_cpu_function;

typedef struct {
  wk_cpu_function function;
  uint32_t operands[3]; // a, b, c; 0 where unused
} wk_cpu_instruction;

enum { WK_CPU_MAX_INPUTS = 12, WK_CPU_MAX_INSTRUCTIONS = 32 };

// pack: (x [..., K, N] with any strides) -> panels [..., ceil(N / 16), K, 16], dense.

// matmul: (x [..., M, K], panels [..., ceil(N / 16), K, 16], bias?, residual? like y) -> y [..., M, N].
// y = activation(x panels + bias + residual); the words are the activation, a wk_cpu_function of one operand.

// projections: (x [M, K], then panels and bias? for each layer) -> y [M, N] for each layer. The words are an
// activation for each.

// Where a filter or a pool reads along one axis: tap t of output i is at i stride + t dilation - padding.
// The output's own size says how many there are. What lies outside the input is padding.
typedef struct {
  int32_t taps, stride, dilation, padding;
} wk_cpu_axis;

// How many inputs lie under `outputs` neighbouring outputs.
static inline int64_t wk_cpu_reach(const wk_cpu_axis *axis, int64_t outputs) {
  return (outputs - 1) * axis->stride + (int64_t)(axis->taps - 1) * axis->dilation + 1;
}

// convolution: (image, panels [groups, ceil(N / 16), taps down * taps across * channels, 16], bias?,
// residual? like y, gate? [batch, channels]) -> image y, where N and channels are those of one group. A gate
// multiplies the image first; it needs one tap and one group.

// depthwise: (image, panels [ceil(channels / 16), taps down * taps across, 16], bias) -> image.
typedef struct {
  wk_cpu_axis down, across;
  wk_cpu_function activation;
} wk_cpu_filter;
enum { WK_CPU_MAX_DEPTHWISE_TAPS = 64 }; // down

// winograd: (image, panels [groups, ceil(N / 16), depth, 16], bias, residual? like y) -> image y, for a 3 by 3
// filter of stride 1, where N and channels are those of one group. Tiles of `tile` by `tile` outputs take
// (tile + 2)^2 products each, one for each point.
// Along an axis, a filter g becomes g0 + g1 p + g2 p^2 at each point p, and last g2. The points are 0, 1 and -1
// for a tile of 2, and 0, 1 / sqrt(2), its negative, sqrt(2) and its negative for a tile of 4.
typedef struct {
  wk_cpu_filter filter;
  uint32_t tile; // 2 or 4
  uint32_t transformed; // 1: depth is points * channels. 0: it is channels * 9, and the step transforms it
} wk_cpu_tiling;
// Where the step transforms the filters, the channels are a multiple of the grain.
enum { WK_CPU_MAX_WINOGRAD_CHANNELS = 1024, WK_CPU_CACHED_WINOGRAD_GRAIN = 16 };

// band: (image, panels [ceil(C / 16), depth, 16], bias, depthwise panels?, bias?, last panels?, bias?,
// residual? like y) -> image y. A convolution to C channels; a depthwise one, or without those panels a max
// pool; and, if it has panels, a 1 by 1 convolution. The images between them exist only a few rows at a time.
typedef struct {
  wk_cpu_filter first, middle;
  wk_cpu_function last_activation;
  uint32_t height, width; // slots: of the first convolution's result
  uint32_t staged; // 1 if the image has any strides, and the rows in use are copied out, padded, by channel
} wk_cpu_chain;
// The most that one row of y may need: the rows under the middle filter and its own row, with pixels padded to
// 16 channels; and, each apart, the staged rows and the first filter's depth.
enum { WK_CPU_BAND_FLOATS = 3 << 16, WK_CPU_STAGED_FLOATS = 3 << 14, WK_CPU_STAGED_DEPTH = 1 << 10 };

// resize: (image) -> image.
typedef struct {
  uint32_t mode; // a wk_resize_mode, up to cubic
  uint32_t align_corners;
  uint32_t factors[2][2]; // down and across: the halves of a double, which is 0 to go by the sizes
} wk_cpu_resizing;

// pool: (image) -> image.
typedef enum {
  WK_CPU_POOL_MAX,
  WK_CPU_POOL_MEAN,
  WK_CPU_POOL_PADDED_MEAN,
  WK_CPU_POOL_ADAPTIVE
} wk_cpu_pool_mode;
typedef struct {
  wk_cpu_axis down, across; // unused if adaptive
  uint32_t mode;
  int32_t divisor; // of a mean; 0 for the window's size
} wk_cpu_pooling;

// reduce: (x [A, R, B]) -> y [A, B], over R. One word: the mode.
typedef enum {
  WK_CPU_SUM,
  WK_CPU_MEAN,
  WK_CPU_MAX,
  WK_CPU_MIN,
  WK_CPU_VARIANCE,
  WK_CPU_SAMPLE_VARIANCE
} wk_cpu_reduce_mode;

// gather: (x, indices like y, int64 or int32) -> y, of x's dtype and rank, all with any strides. Each element
// of y is x's at the same place but along `dim`, where it is at the index.
typedef struct {
  uint32_t dim;
  uint32_t wraps; // 1 if a negative index counts from the end
} wk_cpu_gathering;

// put: (values, indices [n], int64) -> y, all with any strides. Slice i of the values along `dim` replaces the
// slice of y at index i. The rest of y stays as it was. Its words are a wk_cpu_gathering.

// compare: (a, b), int64 -> y, bool, of one shape with any strides. One word: the outcomes that give true.
enum { WK_CPU_IF_LESS = 1, WK_CPU_IF_EQUAL = 2, WK_CPU_IF_GREATER = 4 };

// norm: (x [rows, C], weight? [C], bias? [C]) -> y like x.
typedef struct {
  float epsilon;
  uint32_t centred; // 1 for layer norm, 0 for RMS norm
} wk_cpu_normalising;

// softmax: (x [rows, C]) -> y like x. One word: 1 for the logarithm.

// attention: (query [B, H, L, D], key [B, G, S, D], value [B, G, S, E], mask? [B, H, L, S], bool or float32
// with any strides, first? and last? [B, L], int64 with any strides) -> y [B, H, L, E]. G divides H. A query
// sees only the span of keys from its first to its last.
typedef struct {
  float scale;
  uint32_t causal;
  uint32_t averages; // 1 if a query whose span is empty weighs all keys alike. Else it gives zeros
  float cap; // a score becomes cap tanh(score / cap), unless this is 0
} wk_cpu_attending;
enum { WK_CPU_MAX_HEAD = 512 }; // D and E

// rotary: (x [A, B, C, D], cosines and sines [A, B, C, W]) -> y like x, where W is even and at most D. Within
// W, y = x cosines + turned(x) sines, which makes (-q, p) of each pair (p, q); beyond it y = x. One word: 1 if
// a pair is two neighbours, 0 if it is one element from each half.

// embedding: (table, indices [n], int64 or int32 with any stride) -> y [n, C]. The table is [rows, C], or the
// panels [ceil(rows / 16), C, 16] that it shares with a linear layer. One word: the slot of its rows.
