// From the values that a caller gives to the arguments that an operator's schema asks for.
#include "graph/internal.h"
#include "ops/all.h"

static bool is_number(wk_val v) { return v->kind == WK_INT || v->kind == WK_FLOAT || v->kind == WK_BOOL; }

static bool is_static(const wk_builder *b, wk_val v) {
  return wk_is_literal(v) && !wk_dim_is_symbolic(b->sym, v->i);
}

static wk_arg argument_of(wk_val v) {
  switch (v->kind) {
    case WK_TENSOR: return (wk_arg){.kind = WK_TENSOR, .tensor.type = v->type};
    case WK_FLOAT: return (wk_arg){.kind = WK_FLOAT, .unknown = !wk_is_literal(v), .f = v->f};
    case WK_STRING: return (wk_arg){.kind = WK_STRING, .s = v->s};
    default: return (wk_arg){.kind = v->kind, .i = v->i};
  }
}

wk_call wk_call_for(wk_job *job, const wk_node *node, void **borrowed) {
  size_t item_count = 0, arg_count = (size_t)node->in_count + (size_t)node->out_count;
  for (int i = 0; i < node->in_count; i++) item_count += (size_t)node->in[i]->count;
  size_t bytes =
      arg_count * sizeof(wk_arg) + item_count * (sizeof(wk_tensor) + sizeof(wk_dim) + sizeof(double));
  wk_arg *args = *borrowed = memset(wk_borrow(job, bytes), 0, bytes);
  wk_tensor *tensors = (wk_tensor *)(args + arg_count);
  wk_dim *ints = (wk_dim *)(tensors + item_count);
  double *floats = (double *)(ints + item_count);

  for (int i = 0; i < node->in_count; i++) {
    wk_val v = node->in[i];
    args[i] = v->kind == WK_LIST ? (wk_arg){.kind = WK_LIST, .list = {v->count, ints, floats, tensors}}
                                 : argument_of(v);
    for (int j = 0; j < v->count; j++) {
      *tensors++ =
          (wk_tensor){.type = v->item[j]->kind == WK_TENSOR ? v->item[j]->type : (wk_type){.rank = -1}};
      *ints++ = v->item[j]->i;
      *floats++ = v->item[j]->f;
    }
  }
  return (wk_call){node->op, args, args + node->in_count, node->out_count, NULL, NULL, wk_job_error(job)};
}

// A size that the inputs decide needs no node: see passes/sizes.h.
static wk_val as_literal_size(wk_builder *b, wk_val v) {
  return v->kind == WK_INT && !wk_is_literal(v) && !wk_dim_needs_data(b->sym, v->i) ? wk_int(b, v->i) : v;
}

// NULL if `v` cannot be of `type`. A number given for a tensor is left for later.
static wk_val coerce(wk_builder *b, wk_val v, wk_param_type type) {
  switch (type) {
    case WK_PARAM_TENSOR: return v->kind == WK_TENSOR || is_number(v) ? v : NULL;
    case WK_PARAM_SCALAR: return is_number(v) ? v : NULL;
    case WK_PARAM_STRING: return v->kind == WK_STRING ? v : NULL;
    case WK_PARAM_BOOL:
      return v->kind == WK_BOOL ? v : v->kind == WK_INT && is_static(b, v) ? wk_bool(b, v->i != 0) : NULL;
    case WK_PARAM_FLOAT:
      if (v->kind == WK_FLOAT || !is_number(v)) return is_number(v) ? v : NULL;
      return is_static(b, v) ? wk_float(b, (double)v->i) : wk_call_named(b, "torch.sym_float", &v, 1);
    default: return v->kind == WK_INT ? v : v->kind == WK_BOOL && is_static(b, v) ? wk_int(b, v->i) : NULL;
  }
}

// A number beside tensors, as a 0-d tensor that promotes as the number would.
static wk_val wrap_number(wk_builder *b, wk_val number, wk_arg *tensors, int tensor_count) {
  bool any_dimensioned = false;
  for (int i = 0; i < tensor_count; i++) any_dimensioned |= tensors[i].tensor.type.rank > 0;
  tensors[tensor_count] = argument_of(number);
  wk_type type = {wk_result_dtype(tensors, tensor_count + 1), 0, {0}};

  // Stay wide where that does not change the result's dtype: 300 must not wrap before it divides a uint8.
  wick_dtype promoted = type.dtype;
  if (any_dimensioned && (wk_is_integer(promoted) || wk_dtype_size(promoted) == 2)) {
    type.dtype = wk_is_integer(promoted) ? WICK_INT64 : WICK_FLOAT32;
    tensors[tensor_count] = (wk_arg){.kind = WK_TENSOR, .tensor.type = type};
    if (wk_result_dtype(tensors, tensor_count + 1) != promoted) type.dtype = promoted;
  }
  if (!is_static(b, number))
    return wk_call_named(b, "aten::scalar_tensor", WK_VALUES(b, number, type.dtype), 2);

  double element[2];
  if (number->kind == WK_FLOAT) {
    wk_store_real(type.dtype, element, 0, number->f);
  } else {
    wk_store_int(type.dtype, element, 0, number->i);
  }
  return wk_literal_tensor(b, &type, element);
}

static void wrap_numbers(wk_builder *b, const wk_signature *signature, wk_val *in) {
  wk_arg *tensors = wk_borrow(b->job, ((size_t)signature->param_count + 1) * sizeof(wk_arg));
  int count = 0;
  for (int i = 0; i < signature->param_count; i++) {
    if (in[i]->kind == WK_TENSOR) tensors[count++] = argument_of(in[i]);
  }
  for (int i = 0; i < signature->param_count; i++) {
    if (signature->params[i].type == WK_PARAM_TENSOR && is_number(in[i]))
      in[i] = wrap_number(b, in[i], tensors, count);
  }
  wk_give_back(b->job, tensors);
}

// A number beside a 0-d tensor can only be wrapped in that tensor's dtype. Whether that would round or wrap one
// that PyTorch keeps whole: a factor or divisor of a 16-bit float, or a divisor of an integer.
static bool would_narrow(const wk_builder *b, const wk_signature *signature, wk_val tensor, wk_val number) {
  if (!tensor || !number || tensor->kind != WK_TENSOR || tensor->type.rank > 0 || !is_number(number))
    return false;
  wick_dtype dtype = tensor->type.dtype;
  bool divides = strncmp(signature->name, "aten::div.Tensor", strlen("aten::div.Tensor")) == 0 ||
                 strcmp(signature->name, "aten::floor_divide") == 0;
  if (wk_is_float(dtype)) return wk_dtype_size(dtype) == 2 && (divides || signature->op == &wk_op_mul);
  return divides && wk_is_integer(dtype) && dtype != WICK_INT64 && number->kind == WK_INT &&
         (!is_static(b, number) || wk_wrap_to(dtype, number->i) != number->i);
}

wk_val wk_call_with_wide_number(wk_builder *b, const wk_signature *signature, const wk_val *args, int count) {
  for (int side = 0; side < 2 && count >= 2; side++) {
    if (!would_narrow(b, signature, args[side], args[1 - side])) continue;
    wk_val *in = wk_duplicate(b->job, args, (size_t)count * sizeof(wk_val));
    in[side] = WK_OP(b, view, in[side], WK_LIST_OF(b, 1));
    return WK_OP(b, view, wk_call_signature(b, signature, in, count), wk_list(b, NULL, 0));
  }
  return NULL;
}

static wk_val bind_list(wk_builder *b, const wk_param *param, wk_val v) {
  if (v->kind != WK_LIST) {
    if (param->type == WK_PARAM_TENSOR) return NULL;
    v = wk_list(b, &v, 1);
  }
  int count = v->count == 1 && param->fixed_count > 1 ? param->fixed_count : v->count;
  wk_val list = wk_value_new(b->graph, WK_LIST);
  list->item = WK_ARRAY(b->job, wk_val, count);
  for (; list->count < count; list->count++) {
    wk_val item = v->item[v->count == 1 ? 0 : list->count];
    if (!(param->optional_items && wk_is_none(item))) item = coerce(b, as_literal_size(b, item), param->type);
    if (!item || (param->type == WK_PARAM_TENSOR && is_number(item))) return NULL;
    if (item->kind == WK_FLOAT && !wk_is_literal(item))
      wk_refuse(b, "a list of floats must be known at compile time");
    list->item[list->count] = item;
  }
  return list;
}

wk_val *wk_bind_arguments(wk_builder *b, const wk_signature *signature, const wk_val *args, int count) {
  if (count > signature->param_count) {
    wk_refuse(b, "%s takes %d arguments, not %d", signature->name, signature->param_count, count);
  }
  int result_count;
  // Arithmetic on scalars keeps its operands' nodes, so that a backend can take them together.
  bool is_scalar = wk_schema_returns(signature->schema, &result_count) == WK_RETURNS_SCALAR;
  wk_val *in = WK_ARRAY(b->job, wk_val, signature->param_count);
  for (int i = 0; i < signature->param_count; i++) {
    const wk_param *param = &signature->params[i];
    wk_val v = i < count && args[i] ? args[i] : wk_default_of(b->graph, param);
    if (!v && param->optional) v = wk_none(b);
    if (!v) wk_refuse(b, "%s needs its argument '%.*s'", signature->name, param->name_length, param->name);
    wk_redirect(NULL, &v);
    in[i] = wk_is_none(v) && param->optional ? v
            : param->is_list                 ? bind_list(b, param, v)
                                             : coerce(b, is_scalar ? v : as_literal_size(b, v), param->type);
    if (!in[i]) {
      wk_refuse(b, "argument '%.*s' of %s is of the wrong kind", param->name_length, param->name,
                signature->name);
    }
  }
  wrap_numbers(b, signature, in);
  return in;
}
