// The payload of the tosa backend is a bare TOSA 1.0 FlatBuffer. These are the parts of it that Wick uses.
#pragma once

#define TOSA_NAME "tosa"
#define TOSA_DELEGATE_ID "TOSABackend" // as ExecuTorch has it
#define TOSA_IDENTIFIER "TOSA"

// The limits of level 8K, which every implementation of TOSA 1.0 meets.
enum { TOSA_MAX_RANK = 6, TOSA_MAX_WINDOW = 8192, TOSA_MAX_SCALE = 256, TOSA_MAX_LIST = 64 };

// Slots
enum { TOSA_GRAPH_VERSION, TOSA_GRAPH_REGIONS };
enum { TOSA_VERSION_MAJOR, TOSA_VERSION_MINOR, TOSA_VERSION_PATCH, TOSA_VERSION_DRAFT };
enum { TOSA_REGION_NAME, TOSA_REGION_BLOCKS };
enum {
  TOSA_BLOCK_NAME,
  TOSA_BLOCK_OPERATORS,
  TOSA_BLOCK_TENSORS,
  TOSA_BLOCK_INPUTS,
  TOSA_BLOCK_OUTPUTS,
  TOSA_BLOCK_SHAPES
};
enum { TOSA_TENSOR_NAME, TOSA_TENSOR_SHAPE, TOSA_TENSOR_TYPE, TOSA_TENSOR_DATA };
enum { TOSA_SHAPE_NAME, TOSA_SHAPE_RANK, TOSA_SHAPE_DATA };
enum {
  TOSA_OPERATOR_OP,
  TOSA_OPERATOR_ATTRIBUTE_TYPE, // the same number as the op
  TOSA_OPERATOR_ATTRIBUTE,
  TOSA_OPERATOR_INPUTS,
  TOSA_OPERATOR_OUTPUTS,
  TOSA_OPERATOR_LOCATION
};
enum { TOSA_LOCATION_TEXT };

enum { TOSA_BOOL = 1, TOSA_INT8 = 3, TOSA_INT16, TOSA_INT32, TOSA_FP32 = 7, TOSA_FP16 };
enum { TOSA_NEAREST = 1, TOSA_BILINEAR };
enum { TOSA_PROPAGATE_NAN = 1 };
enum { TOSA_SINGLE_ROUND = 1 };

typedef enum {
  TOSA_INPUT, // no operator: the block is given this tensor
  TOSA_AVG_POOL2D = 2,
  TOSA_CONV2D,
  TOSA_DEPTHWISE_CONV2D = 5,
  TOSA_MATMUL = 7,
  TOSA_MAX_POOL2D,
  TOSA_TRANSPOSE_CONV2D = 10,
  TOSA_CLAMP,
  TOSA_ERF,
  TOSA_SIGMOID,
  TOSA_TANH,
  TOSA_ADD,
  TOSA_ARITHMETIC_RIGHT_SHIFT,
  TOSA_BITWISE_AND,
  TOSA_LOGICAL_AND = 21,
  TOSA_LOGICAL_LEFT_SHIFT,
  TOSA_LOGICAL_OR = 24,
  TOSA_LOGICAL_XOR,
  TOSA_MAXIMUM,
  TOSA_MINIMUM,
  TOSA_MUL,
  TOSA_SUB = 30,
  TOSA_TABLE,
  TOSA_ABS,
  TOSA_CEIL = 34,
  TOSA_CLZ,
  TOSA_COS,
  TOSA_EXP,
  TOSA_FLOOR,
  TOSA_LOG,
  TOSA_LOGICAL_NOT,
  TOSA_NEGATE,
  TOSA_RECIPROCAL,
  TOSA_RSQRT,
  TOSA_SIN,
  TOSA_SELECT,
  TOSA_EQUAL,
  TOSA_GREATER,
  TOSA_GREATER_EQUAL,
  TOSA_REDUCE_ANY = 50,
  TOSA_REDUCE_MAX,
  TOSA_REDUCE_MIN,
  TOSA_REDUCE_PRODUCT,
  TOSA_REDUCE_SUM,
  TOSA_CONCAT,
  TOSA_PAD,
  TOSA_RESHAPE,
  TOSA_REVERSE,
  TOSA_SLICE,
  TOSA_TILE,
  TOSA_TRANSPOSE,
  TOSA_GATHER,
  TOSA_RESIZE = 64,
  TOSA_CAST,
  TOSA_RESCALE,
  TOSA_CONST,
  TOSA_IDENTITY,
  TOSA_CONST_SHAPE = 75,
} tosa_op;

// The payload has no room for Wick's own records, so a tensor that holds a step's result says so in its name.
// After this prefix come, in decimal and joined by underscores:
//   the step, the bits of its float32 scale (0 if it is not quantised), its zero point plus 128,
//   and then, from the outermost dimension in memory, each logical dimension's index and size.
#define TOSA_RESULT_PREFIX "result_"
