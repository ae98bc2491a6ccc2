// Wick's own records in a .pte: FlatBuffers in named data, which a stock reader ignores.
// Each enum lists one table's fields by slot. Fields are only ever added, at the end.
#pragma once

// What running needs beyond the stock format. Every file that Wick writes has it.
#define WK_META_KEY "wick.meta"
enum { WK_META_VERSION = 1 };
enum {
  WK_META_FORMAT, // u32: WK_META_VERSION
  WK_META_METHODS, // [method], parallel to the execution plans
  WK_META_TARGET, // string
};
enum {
  WK_METHOD_INPUTS, // [input]
  WK_METHOD_OUTPUT_NAMES, // [string]: of the model's own outputs
  WK_METHOD_WRITTEN_INPUTS, // [u32]: for each leading output, the input whose new value it is
  WK_METHOD_SIZES, // [i64]: a size program over the inputs, three to a row
  WK_METHOD_GUARDS, // [guard]
  WK_METHOD_BUFFERS, // [i64]: bytes, first and last instruction of each buffer in WK_ARENA_WORK; both ends
                     // count
  WK_METHOD_VALUE_BUFFERS, // [i32]: for each value, its buffer or -1
  WK_METHOD_SCRATCH_BUFFERS, // [i32]: for each instruction, the buffer that is a delegate's scratch, or -1
  WK_METHOD_GROWS, // bool: some size can pass what was planned
  WK_METHOD_RESULT_KINDS, // [u8]: for each value, the wick_kind of a computed scalar, else 0
  WK_METHOD_ARGUMENT_NAMES, // [string]: of the Python function, each of which may hold several inputs
  WK_METHOD_TUPLE_FIELDS, // string: JSON that gives each named tuple in the plan's containers its "field_names"
};
enum {
  WK_INPUT_NAME, // string
  WK_INPUT_FROZEN, // bool: a scalar that must equal the plan's value
  WK_INPUT_DIMS, // [dim]: one for each dimension of a tensor; one for an integer that is not frozen
};
enum {
  WK_DIM_LEAST, // i64
  WK_DIM_MOST, // i64: INT64_MAX for no maximum
  WK_DIM_SLOT, // u32: unless it is fixed, the slot of the size program that it must equal
  WK_DIM_RULE, // string: that slot in words, if other inputs decide it: "input_ids.shape[1]"
};
enum {
  WK_GUARD_SLOT, // u32: a slot that must not be 0
  WK_GUARD_TEXT, // string
};

// The memory ids of a file that Wick wrote. State has the same layout in every method of a file.
enum { WK_ARENA_WORK = 1, WK_ARENA_STATE = 2 };

// Where each instruction came from, and what stayed off the target. --strip leaves out what is marked (source).
#define WK_DEBUG_KEY "wick.debug"
enum { WK_DEBUG_VERSION = 1 };
enum {
  WK_DEBUG_FORMAT, // u32: WK_DEBUG_VERSION
  WK_DEBUG_METHODS, // [trail], parallel to the execution plans
  WK_DEBUG_QUANTISATION, // quantisation: what --quantize did
};
enum {
  WK_TRAIL_ORIGINS, // [origin]
  WK_TRAIL_INSTRUCTIONS, // [step], parallel to the instructions
  WK_TRAIL_DELEGATED, // u32: how many operator nodes backends took
  WK_TRAIL_REJECTED, // [refusal], in graph order
  WK_TRAIL_LOOSE_CONSTANTS, // [loose]: constants that no delegate owns
};
enum {
  WK_ORIGIN_HANDLE, // u32
  WK_ORIGIN_NODE, // string: its name in the export
  WK_ORIGIN_OP, // string: as exported
  WK_ORIGIN_TORCH_FN, // string
  WK_ORIGIN_MODULE, // string: "layer1.0.conv1"
  WK_ORIGIN_MODULE_CLASS, // string
  WK_ORIGIN_FILE, // string (source): of the user's own frame
  WK_ORIGIN_LINE, // u32 (source)
  WK_ORIGIN_TEXT, // string (source): that line
  WK_ORIGIN_FRAMES, // [string] (source): "file:line in function: text", outermost first
  WK_ORIGIN_CUSTOM, // string (source): the user's JSON
};
enum {
  WK_STEP_OP, // string
  WK_STEP_ORIGINS, // [u32]: indices into the trail's origins; the first gives the step's source line
  WK_STEP_PASSES, // [string]: the rules that made it, in order
  WK_STEP_RESULTS, // [i32]: for each result, the origin (or -1) and which of that origin's results it equals
  WK_STEP_STEPS, // [step]: a delegate's own
  WK_STEP_READS, // [u32]: the steps whose results it reads, numbered in run order, a delegate call before its
                 // own
  WK_STEP_RESULT_BYTES, // u64: at the planned sizes
  WK_STEP_GRIDS, // [f32]: for each result, the scale (or 0) and zero point by which its integers equal that
  WK_STEP_SHAPE, // [i64]: for a kernel's lone integer result: 1 if it has dimension 1 of that last, else 0;
                 // then that one's sizes, -1 for any that varies
  WK_STEP_CYCLES, // u64: an estimate, in a step of a delegate that has a clock
  WK_STEP_CLOCK_HZ, // f64: of such a delegate call's device
};
enum {
  WK_REFUSAL_NODE, // string
  WK_REFUSAL_OP, // string
  WK_REFUSAL_ORIGIN, // u32: index into the trail's origins
  WK_REFUSAL_BACKEND, // string
  WK_REFUSAL_REASON, // string; advice, if any, ends it, in brackets
};
enum {
  WK_LOOSE_NAME, // string
  WK_LOOSE_BYTES, // u64
  WK_LOOSE_REASON, // string
};
enum {
  WK_QUANTISATION_SCHEME, // string
  WK_QUANTISATION_FLOAT_BYTES, // u64: of the constants before
  WK_QUANTISATION_LAYERS, // u32: convolutions, linear layers and embeddings with float32 weights
  WK_QUANTISATION_QUANTISED_LAYERS, // u32
  WK_QUANTISATION_OUTPUTS, // [accuracy]: against float, on the samples
  WK_QUANTISATION_FLOAT_LAYERS, // [float layer]: those that were exempted
};
enum {
  WK_ACCURACY_METHOD, // u32: index into the execution plans
  WK_ACCURACY_OUTPUT, // u32
  WK_ACCURACY_SAMPLES, // u64
  WK_ACCURACY_IS_REAL, // bool: else it has no signal-to-noise ratio
  WK_ACCURACY_TENTHS_OF_DB, // i64
  WK_ACCURACY_CHOICES, // u64: rows of reals, or single integers
  WK_ACCURACY_SAME_CHOICES, // u64: those with their largest element in the same place, or that are equal
};
enum {
  WK_FLOAT_LAYER_METHOD, // u32: index into the execution plans
  WK_FLOAT_LAYER_ORIGIN, // u32: index into that trail's origins
  WK_FLOAT_LAYER_REASON, // string
};
