// Runs one kernel call: its shape rule, the checks of its results' memory, then the kernel.
#include "runtime/method.h"

wk_slot *const *wk_call_results(const wk_instruction *instruction, uint32_t *count) {
  const wk_operator *kernel = instruction->kernel;
  wk_slot *const *outs = instruction->args + kernel->listed_count;
  *count = kernel->returns == WK_RETURNS_LIST ? outs[0]->count : (uint32_t)kernel->result_count;
  if (kernel->returns == WK_RETURNS_LIST) return outs[0]->items;
  return kernel->op->flags & WK_WRITES_SELF ? instruction->args : outs;
}

static wick_status read_tensor(const wk_slot *slot, wk_tensor *tensor, wick_error *err) {
  WK_REQUIRE_FILE(err, wk_is_backed(slot->tensor), "the program reads a tensor that nothing has computed");
  wk_view_held(slot->tensor, tensor);
  return WICK_OK;
}

static double read_float(const wk_slot *slot) { return slot->kind == WK_FLOAT ? slot->f : (double)slot->i; }

static wick_status read_int(wk_param_type type, const wk_slot *slot, int64_t *number, wick_error *err) {
  WK_REQUIRE_FILE(err, slot->kind != WK_FLOAT, "expected an integer or a bool, got the float %g", slot->f);
  *number = type == WK_PARAM_BOOL ? slot->i != 0 : slot->i;
  return WICK_OK;
}

// Takes the items' memory from `*spare`.
static wick_status read_list(wk_param_type type, const wk_slot *slot, wk_arg *arg, char **spare,
                             wick_error *err) {
  void *items = *spare;
  *spare += slot->count * (type == WK_PARAM_TENSOR ? sizeof(wk_tensor) : sizeof(int64_t));
  arg->list.count = (int)slot->count;
  arg->list.tensors = type == WK_PARAM_TENSOR ? items : NULL;
  arg->list.floats = type == WK_PARAM_FLOAT ? items : NULL;
  arg->list.ints = type != WK_PARAM_TENSOR && type != WK_PARAM_FLOAT ? items : NULL;
  for (uint32_t i = 0; i < slot->count; i++) {
    const wk_slot *item = slot->items[i];
    if (type == WK_PARAM_FLOAT)
      ((double *)items)[i] = read_float(item);
    else if (type != WK_PARAM_TENSOR)
      WK_TRY(read_int(type, item, (int64_t *)items + i, err));
    else if (item && item->kind == WK_TENSOR)
      WK_TRY(read_tensor(item, (wk_tensor *)items + i, err));
    else
      ((wk_tensor *)items)[i] = (wk_tensor){.type.rank = -1};
  }
  return WICK_OK;
}

static wick_status read_arg(wk_param_type type, const wk_slot *slot, wk_arg *arg, char **spare,
                            wick_error *err) {
  arg->kind = slot->kind;
  switch (slot->kind) {
    case WK_TENSOR: return read_tensor(slot, &arg->tensor, err);
    case WK_LIST: return read_list(type, slot, arg, spare, err);
    case WK_STRING: arg->s = slot->s; return WICK_OK;
    case WK_NONE: *arg = (wk_arg){WK_NONE}; return WICK_OK;
    default: break;
  }
  if (type != WK_PARAM_SCALAR)
    arg->kind = type == WK_PARAM_FLOAT ? WK_FLOAT : type == WK_PARAM_BOOL ? WK_BOOL : WK_INT;
  if (arg->kind != WK_FLOAT) return read_int(type, slot, &arg->i, err);
  arg->f = read_float(slot);
  return WICK_OK;
}

wick_status wk_gather_call(wick_method *method, const wk_instruction *instruction, wk_call *call,
                           wick_error *err) {
  const wk_operator *kernel = instruction->kernel;
  uint32_t count;
  wk_slot *const *results = wk_call_results(instruction, &count), *const *slot = instruction->args;
  wk_arg *args = method->call_memory;
  *call = (wk_call){kernel->op, args, args + kernel->param_count, (int)count, NULL, &method->random, err};
  char *spare = (char *)(call->out + count);
  for (int i = 0; i < kernel->param_count; i++) {
    args[i].unknown = false;
    if (kernel->params[i].type == WK_PARAM_OUT_TYPE) {
      args[i].kind = WK_INT;
      args[i].i = results[0]->tensor->dtype;
    } else {
      WK_TRY(read_arg(kernel->params[i].type, *slot++, &args[i], &spare, err));
    }
  }
  for (uint32_t i = 0; i < count; i++) {
    call->out[i].kind = WK_NONE;
    call->out[i].unknown = false;
  }
  return WICK_OK;
}

static wick_status size_result(const wk_arg *out, wk_held *held, wick_error *err) {
  const wk_type *type = &out->tensor.type;
  WK_REQUIRE_FILE(err, out->kind == WK_TENSOR, "the program expects more results than the operator has");
  bool can_cast =
      type->dtype == held->dtype || wk_dtype_category(type->dtype) <= wk_dtype_category(held->dtype);
  WK_REQUIRE_FILE(err, type->rank == held->rank && can_cast,
                  "a result is %s, but the program has %s of rank %d for it", wk_type_text(NULL, type).text,
                  wk_dtype_name(held->dtype), held->rank);
  return wk_set_sizes(held, type->size, err);
}

// Dimensions of size 1 may be anywhere in the order.
static bool is_row_major(const wk_held *held) {
  for (int i = 0, last = 0; held->order && held->bytes && i < held->rank; i++) {
    if ((size_t)held->sizes[held->order[i]] == 1) continue;
    if (held->order[i] < last) return false;
    last = held->order[i];
  }
  return true;
}

static wick_status alias_result(const wk_call *call, const wk_held *source, wk_held *held, wick_error *err) {
  WK_REQUIRE_FILE(err, held->dtype == source->dtype, "a view changes its tensor's dtype");
  WK_TRY(size_result(&call->out[0], held, err));
  held->span = source->span;
  WK_REQUIRE_SUPPORT(err, is_row_major(source) && is_row_major(held),
                     "a view is taken of a tensor that is not row-major");
  return WICK_OK;
}

static bool collides(const wk_held *result, const wk_slot *other) {
  return other && other->kind == WK_TENSOR &&
         wk_overlap(result->span->data, result->bytes, other->tensor->span->data, other->tensor->bytes);
}

// Kernels trust what their shape rules checked, such as indices, so a result must not overwrite an argument.
static wick_status check_apart(const wk_instruction *instruction, wk_slot *const *results, uint32_t index,
                               wick_error *err) {
  const wk_operator *kernel = instruction->kernel;
  const wk_held *result = results[index]->tensor;
  bool in_place = index == 0 && kernel->op->flags & (WK_IN_PLACE | WK_WRITES_SELF), apart = true;
  for (int i = 0; i < kernel->listed_count; i++) {
    const wk_slot *arg = instruction->args[i];
    if (collides(result, arg))
      apart &= in_place && arg->tensor->span->data == result->span->data && arg->tensor->bytes == result->bytes;
    for (uint32_t k = 0; k < arg->count; k++) apart &= !collides(result, arg->items[k]);
  }
  for (uint32_t i = 0; kernel->returns != WK_RETURNS_LIST && i < index; i++)
    apart &= !collides(result, results[i]);
  WK_REQUIRE_FILE(err, apart, "the program's memory plan puts a result over a tensor that is in use");
  return WICK_OK;
}

wick_status wk_call_kernel(wick_method *method, const wk_instruction *instruction, wick_error *err) {
  const wk_op *op = instruction->kernel->op;
  wk_call call;
  WK_TRY(wk_gather_call(method, instruction, &call, err));
  if (op->shape) WK_TRY(op->shape(&call));
  uint32_t count;
  wk_slot *const *results = wk_call_results(instruction, &count);
  if (instruction->kernel->returns == WK_RETURNS_SCALAR) {
    if (op->run) WK_TRY(op->run(&call));
    const wk_arg *out = &call.out[0];
    results[0]->kind = (uint8_t)out->kind;
    results[0]->i = out->i; // the bytes of a float too
    return WICK_OK;
  }
  if (op->flags & WK_ALIASES) return alias_result(&call, instruction->args[0]->tensor, results[0]->tensor, err);
  bool writes_self = op->flags & WK_WRITES_SELF;
  for (uint32_t i = 0; i < count; i++) {
    wk_held *held = results[i]->tensor;
    WK_TRY(size_result(&call.out[i], held, err));
    WK_TRY(wk_reserve(method, held->span, held->bytes, writes_self, err));
    WK_TRY(check_apart(instruction, results, i, err));
    wk_view_held(held, &call.out[i].tensor);
  }
  if (writes_self) call.arg[0].tensor.data = call.out[0].tensor.data;
  return op->run ? op->run(&call) : WICK_OK;
}
