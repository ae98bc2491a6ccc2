// Chains of elementwise operators in float32 or on bools, each as one step.
#include <math.h>

#include "backends/cpu/lower/lowerer.h"
#include "passes/formula.h"

typedef struct {
  const wk_op *op;
  wk_cpu_opcode opcode;
  int tensors; // its first operands; the rest are numbers or strings
  enum { ARITHMETIC, COMPARISON, LOGIC } kind;
} formula;

static const formula formulas[] = {
    {&wk_op_add, WK_CPU_ADD, 2},
    {&wk_op_sub, WK_CPU_ADD, 2},
    {&wk_op_mul, WK_CPU_MUL, 2},
    {&wk_op_div, WK_CPU_DIV, 2},
    {&wk_op_maximum, WK_CPU_MAXIMUM, 2},
    {&wk_op_minimum, WK_CPU_MINIMUM, 2},
    {&wk_op_where, WK_CPU_WHERE, 3},
    {&wk_op_cast, WK_CPU_IDENTITY, 1},
    {&wk_op_relu, WK_CPU_CLAMP, 1},
    {&wk_op_clamp, WK_CPU_CLAMP, 1},
    {&wk_op_gelu, WK_CPU_GELU, 1},
    {&wk_op_silu, WK_CPU_SILU, 1},
    {&wk_op_hardswish, WK_CPU_HARDSWISH, 1},
    {&wk_op_hardsigmoid, WK_CPU_HARDSIGMOID, 1},
    {&wk_op_sigmoid, WK_CPU_SIGMOID, 1},
    {&wk_op_tanh, WK_CPU_TANH, 1},
    {&wk_op_leaky_relu, WK_CPU_LEAKY_RELU, 1},
    {&wk_op_elu, WK_CPU_ELU, 1},
    {&wk_op_neg, WK_CPU_NEG, 1},
    {&wk_op_abs, WK_CPU_ABS, 1},
    {&wk_op_sqrt, WK_CPU_SQRT, 1},
    {&wk_op_rsqrt, WK_CPU_RSQRT, 1},
    {&wk_op_reciprocal, WK_CPU_RECIPROCAL, 1},
    {&wk_op_exp, WK_CPU_EXP, 1},
    {&wk_op_erf, WK_CPU_ERF, 1},
    {&wk_op_log, WK_CPU_LOG, 1},
    {&wk_op_sin, WK_CPU_SIN, 1},
    {&wk_op_cos, WK_CPU_COS, 1},
    {&wk_op_expm1, WK_CPU_EXPM1, 1},
    {&wk_op_log1p, WK_CPU_LOG1P, 1},
    {&wk_op_floor, WK_CPU_FLOOR, 1},
    {&wk_op_ceil, WK_CPU_CEIL, 1},
    {&wk_op_round, WK_CPU_ROUND, 1},
    {&wk_op_trunc, WK_CPU_TRUNC, 1},
    {&wk_op_eq, WK_CPU_EQ, 2, COMPARISON},
    {&wk_op_ne, WK_CPU_NE, 2, COMPARISON},
    {&wk_op_lt, WK_CPU_LT, 2, COMPARISON},
    {&wk_op_le, WK_CPU_LE, 2, COMPARISON},
    {&wk_op_gt, WK_CPU_GT, 2, COMPARISON},
    {&wk_op_ge, WK_CPU_GE, 2, COMPARISON},
    {&wk_op_logical_and, WK_CPU_MUL, 2, LOGIC},
    {&wk_op_logical_or, WK_CPU_MAXIMUM, 2, LOGIC},
    {&wk_op_logical_xor, WK_CPU_NE, 2, LOGIC},
    {&wk_op_logical_not, WK_CPU_NOT, 1, LOGIC},
    {&wk_op_bitwise_and, WK_CPU_MUL, 2, LOGIC},
    {&wk_op_bitwise_or, WK_CPU_MAXIMUM, 2, LOGIC},
    {&wk_op_bitwise_xor, WK_CPU_NE, 2, LOGIC},
    {&wk_op_bitwise_not, WK_CPU_NOT, 1, LOGIC},
    {&wk_op_pow_scalar, WK_CPU_POWER, 1},
};

static const formula *formula_of(const wk_op *op) {
  for (size_t i = 0; i < WK_COUNT(formulas); i++)
    if (formulas[i].op == op) return &formulas[i];
  return NULL;
}

static bool knows(const wk_op *op) { return formula_of(op) != NULL; }

static wick_status check_dtypes(const wk_node *n, wick_error *why) {
  const formula *f = formula_of(n->op);
  for (int i = 0; f->kind == LOGIC && i < f->tensors; i++)
    WK_REQUIRE_SUPPORT(why, n->in[i]->type.dtype == WICK_BOOL, "an operand is %s; needs bool",
                       wk_dtype_name(n->in[i]->type.dtype));
  wick_dtype dtype = f->kind == COMPARISON ? wk_common_dtype(n->in[0], n->in[1]) : n->out[0]->type.dtype;
  WK_REQUIRE_SUPPORT(why, f->kind == LOGIC || dtype == WICK_FLOAT32, "%s %s; needs float32",
                     f->kind == COMPARISON ? "it compares in" : "the result is", wk_dtype_name(dtype));
  return WICK_OK;
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_TRY(check_dtypes(n, why));
  for (int i = 0; i < n->in_count; i++) {
    wk_val v = n->in[i];
    double number = 0;
    if (v->kind == WK_TENSOR)
      WK_REQUIRE_SUPPORT(why, !wk_is_complex(v->type.dtype), "an operand is %s; needs a real dtype",
                         wk_dtype_name(v->type.dtype));
    else if (v->kind != WK_NONE && v->kind != WK_STRING)
      WK_REQUIRE_SUPPORT(why, wk_known_number(g, v, &number) && !isnan(number),
                         "a scalar argument is NaN or computed at run time; needs a constant number");
  }
  return WICK_OK;
}

static float number_or(const wk_graph *g, const wk_node *n, int index, double otherwise) {
  double number;
  return (float)(index < n->in_count && wk_known_number(g, n->in[index], &number) ? number : otherwise);
}

// PyTorch computes these powers by other functions, whose answers at -0 and -inf are not pow's.
static wk_cpu_opcode opcode_of_power(float exponent) {
  static const struct {
    float exponent;
    wk_cpu_opcode opcode;
  } special[] = {{2, WK_CPU_SQUARE},
                 {3, WK_CPU_CUBE},
                 {0.5F, WK_CPU_SQRT},
                 {-0.5F, WK_CPU_RSQRT},
                 {-1, WK_CPU_RECIPROCAL}};
  for (size_t i = 0; i < WK_COUNT(special); i++)
    if (special[i].exponent == exponent) return special[i].opcode;
  return WK_CPU_POWER;
}

static wk_cpu_function function_of(const wk_graph *g, const wk_node *n) {
  wk_cpu_opcode opcode = formula_of(n->op)->opcode;
  float first = number_or(g, n, 1, n->op == &wk_op_relu ? 0 : -INFINITY), second = number_or(g, n, 2, INFINITY);
  switch (opcode) {
    case WK_CPU_ADD: return (wk_cpu_function){opcode, n->op == &wk_op_sub ? -second : second};
    case WK_CPU_CLAMP: return (wk_cpu_function){opcode, first, second};
    case WK_CPU_GELU: return (wk_cpu_function){strcmp(n->in[1]->s, "tanh") == 0 ? WK_CPU_GELU_TANH : opcode};
    case WK_CPU_LEAKY_RELU: return (wk_cpu_function){opcode, first};
    case WK_CPU_ELU: return (wk_cpu_function){opcode, first * second, second, number_or(g, n, 3, 1)};
    case WK_CPU_POWER: return (wk_cpu_function){opcode_of_power(first), first};
    default: return (wk_cpu_function){opcode};
  }
}

bool wk_cpu_function_of(const wk_graph *g, const wk_node *n, wk_cpu_function *function) {
  if (formula_of(n->op)->tensors != 1) return false;
  *function = function_of(g, n);
  return true;
}

// The distinct values that a group reads from outside itself. `extra` is counted as one of its nodes.
enum { MAX_READS = 3 * WK_CPU_MAX_INSTRUCTIONS };
static int find_inputs(wk_cpu_lowerer *l, const wk_cpu_group *group, const wk_node *extra, wk_val *inputs) {
  int count = 0;
  for (size_t i = 0; i < group->nodes.count + (extra != NULL); i++) {
    const wk_node *n = i < group->nodes.count ? group->nodes.at[i] : extra;
    for (int j = 0; j < formula_of(n->op)->tensors; j++) {
      const wk_node *maker = n->in[j]->producer;
      bool seen = maker && (maker == extra || wk_cpu_group_of(l, maker) == group);
      for (int k = 0; k < count; k++) seen |= inputs[k] == n->in[j];
      if (!seen) inputs[count++] = n->in[j];
    }
  }
  return count;
}

// A node joins the chain that holds all its users, unless that would compute it again for each broadcast copy.
static void fuse(wk_cpu_lowerer *l, wk_cpu_group *alone) {
  const wk_node *n = alone->last, *const * users;
  size_t count = wk_cpu_users(l, n->out[0], &users);
  if (count == 0 || count != (size_t)n->out[0]->uses) return;
  wk_cpu_group *chain = wk_cpu_group_of(l, users[0]);
  if (!chain || chain->family != &wk_cpu_elementwise || chain->nodes.count == WK_CPU_MAX_INSTRUCTIONS) return;
  for (size_t i = 1; i < count; i++)
    if (wk_cpu_group_of(l, users[i]) != chain) return;
  wk_val inputs[MAX_READS];
  if (wk_same_sizes(&n->out[0]->type, &chain->last->out[0]->type) &&
      find_inputs(l, chain, n, inputs) <= WK_CPU_MAX_INPUTS)
    wk_cpu_join(l, chain, n);
}

// The result is laid out like the largest input, and in a tie like one that an earlier step chose.
wk_cpu_view wk_cpu_new_like_operands(wk_cpu_lowerer *l, wk_val result, const wk_cpu_view *inputs, int count) {
  const wk_cpu_view *model = NULL;
  for (const wk_cpu_view *input = inputs; input < inputs + count; input++) {
    bool whole = true, chosen = l->buffers.at[input->buffer].place == WK_CPU_IN_SCRATCH;
    for (int d = 0; d < input->type.rank; d++) whole &= input->type.size[d] == 1 || input->stride[d] != 0;
    if (whole && (!model || (chosen && l->buffers.at[model->buffer].place != WK_CPU_IN_SCRATCH))) model = input;
  }
  int order[WK_MAX_RANK];
  if (model) wk_cpu_order_of(l->sym, model, order);
  return wk_cpu_new(l, &result->type, model ? order : NULL);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  wk_val result = group->last->out[0], values[MAX_READS];
  wk_cpu_view views[WK_CPU_MAX_INPUTS + 1];
  wk_cpu_instruction program[WK_CPU_MAX_INSTRUCTIONS] = {0};
  int inputs = find_inputs(l, group, NULL, values), count = (int)group->nodes.count;
  for (int i = 0; i < inputs; i++)
    views[i] = wk_cpu_stretched(l->sym, wk_cpu_view_of(l, values[i]), &result->type);
  const char *name = NULL;
  for (int i = 0; i < count; i++) {
    const wk_node *n = group->nodes.at[count - 1 - i]; // they joined from the last to the first
    program[i].function = function_of(l->graph, n);
    for (int j = 0; j < formula_of(n->op)->tensors; j++)
      for (int k = 0; k < inputs + i; k++)
        if (values[k] == n->in[j]) program[i].operands[j] = (uint32_t)k;
    values[inputs + i] = n->out[0];
    name = wk_printf(l->job, "%s%s%s", name ? name : "", name ? "+" : "", wk_short_name(l->job, n));
  }
  views[inputs] = wk_cpu_new_like_operands(l, result, views, inputs);
  wk_cpu_add_step(l, WK_CPU_STEP_elementwise, name, views, (size_t)inputs, 1, program,
                  (size_t)count * sizeof *program);
  wk_cpu_bind(l, result, views[inputs]);
}

const wk_cpu_family wk_cpu_elementwise = {knows, supports, lower, fuse, .backwards = true};
