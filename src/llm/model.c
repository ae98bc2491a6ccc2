#include "llm/model.h"

#include "runtime/method.h"

enum { TOKENS, POSITIONS, INPUT_COUNT };
enum { MAX_CONTEXT = 1 << 24, MAX_VOCABULARY = 1 << 24 };

static bool allows(const wick_port *port, int dim, int64_t size) {
  return port->min_sizes[dim] <= size && size <= port->max_sizes[dim];
}

// Integers of the shape [n] or [1, n].
static bool is_row_of_ids(const wick_port *port) {
  const wick_tensor *t = &port->value.tensor;
  return port->value.kind == WICK_KIND_TENSOR && (t->dtype == WICK_INT64 || t->dtype == WICK_INT32) &&
         (t->rank == 1 || (t->rank == 2 && allows(port, 0, 1)));
}

static bool is_logits(wick_value value) {
  const wick_tensor *t = &value.tensor;
  return value.kind == WICK_KIND_TENSOR && wk_is_float(t->dtype) && t->rank >= 1 && t->rank <= 3 &&
         t->sizes[t->rank - 1] >= 1 && t->sizes[t->rank - 1] <= MAX_VOCABULARY;
}

static _Noreturn void refuse_signature(wk_job *job, const wick_method *method) {
  wick_error *err = wk_job_error(job);
  wk_set_message(err,
                 "to generate text, a model must take (tokens: int64[1, n], positions: int64[n]) and give "
                 "float logits; this one takes (");
  for (size_t i = 0; i < wick_input_count(method); i++) {
    const wick_port *port = wick_input_port(method, i);
    wk_append(err, "%s%s: %s", i ? ", " : "", port->name, wk_value_text(&port->value).text);
  }
  const wick_port *first = wick_output_port(method, 0);
  wk_stop(job, WICK_BAD_INPUT, "%s) and gives %s", err->text, wk_value_text(&first->value).text);
}

static size_t longest_row(wk_job *job, const wick_port *port) {
  int last = port->value.tensor.rank - 1;
  if (!allows(port, last, 1))
    wk_stop(job, WICK_BAD_INPUT,
            "the model's input %s needs at least %lld tokens, but generating gives it one at a time (export it "
            "with Dim(\"n\", min=1))",
            port->name, (long long)port->min_sizes[last]);
  return port->max_sizes[last] < MAX_CONTEXT ? (size_t)port->max_sizes[last] : MAX_CONTEXT;
}

// The longest dimension of any buffer that the model writes; 0 if it has none.
static size_t longest_state(const wick_method *method) {
  int64_t longest = 0;
  for (const wk_slot *slot = method->slots; slot < method->slots + method->slot_count; slot++) {
    if (slot->kind != WK_TENSOR || !slot->tensor->span->is_state) continue;
    for (int d = 0; d < slot->tensor->rank; d++)
      if (slot->tensor->sizes[d] > longest) longest = slot->tensor->sizes[d];
  }
  return longest < MAX_CONTEXT ? (size_t)longest : MAX_CONTEXT;
}

static wick_status try_position(wk_job *job, const wk_language_model *model, size_t position) {
  wick_status status = wk_feed(job, model, &(int32_t){0}, 1, position);
  if (status == WICK_NO_MEMORY || status == WICK_CANCELLED) wk_check(job, status);
  if (status != WICK_OK) wick_reset(model->method);
  return status;
}

// No record says which dimension of a cache counts tokens, and a table of positions may be shorter still. But a
// position past either fails, so the model is asked. Usually the longest dimension is right, and one run shows
// it.
static size_t find_context(wk_job *job, const wk_language_model *model, size_t most) {
  if (try_position(job, model, most - 1) == WICK_OK) return most;
  wk_check(job, try_position(job, model, 0));
  size_t fits = 1, too_long = most;
  while (too_long - fits > 1) {
    size_t middle = fits + (too_long - fits) / 2;
    *(try_position(job, model, middle - 1) == WICK_OK ? &fits : &too_long) = middle;
  }
  return fits;
}

wk_language_model wk_language_model_of(wk_job *job, wick_method *method, size_t context) {
  const wick_port *tokens = wick_input_port(method, TOKENS), *positions = wick_input_port(method, POSITIONS);
  wick_value logits = wick_output_port(method, 0)->value;
  if (wick_input_count(method) != INPUT_COUNT || !is_row_of_ids(tokens) || !is_row_of_ids(positions) ||
      !is_logits(logits) || strstr(positions->name, "mask"))
    refuse_signature(job, method);
  size_t cache = longest_state(method);
  wk_language_model model = {method, (int32_t)logits.tensor.sizes[logits.tensor.rank - 1],
                             .has_cache = cache > 0};
  model.longest_chunk = longest_row(job, tokens);
  model.takes_start = longest_row(job, positions) == 1;
  size_t most = model.has_cache ? cache : model.longest_chunk;
  if (context > MAX_CONTEXT)
    wk_stop(job, WICK_OUT_OF_RANGE, "a context may have at most %d tokens", MAX_CONTEXT);
  if (context && (model.has_cache || context < most)) most = context;
  model.context = find_context(job, &model, most);
  if (model.context < context)
    wk_stop(job, WICK_OUT_OF_RANGE, "a context of %zu tokens was asked for, but the model holds %zu", context,
            model.context);
  wick_reset(method);
  return model;
}

// `count` ids from `first` on or, if it is not NULL, from `ids`, in the shape and type that input `index` has.
static wick_value row_of_ids(const wk_language_model *model, size_t index, const int32_t *ids, size_t first,
                             const int64_t sizes[2], void *room) {
  wick_tensor port = wick_input_port(model->method, index)->value.tensor;
  for (int64_t i = 0; i < sizes[1]; i++) {
    int32_t id = ids ? ids[i] : (int32_t)((int64_t)first + i);
    if (port.dtype == WICK_INT64)
      ((int64_t *)room)[i] = id;
    else
      ((int32_t *)room)[i] = id;
  }
  return (wick_value){.tensor = {port.dtype, port.rank, sizes + 2 - port.rank, room}};
}

wick_status wk_feed(wk_job *job, const wk_language_model *model, const int32_t *tokens, size_t count,
                    size_t position) {
  int64_t *room = wk_borrow(job, INPUT_COUNT * count * sizeof *room);
  const int64_t token_sizes[] = {1, (int64_t)count},
                position_sizes[] = {1, model->takes_start ? 1 : (int64_t)count};
  wick_value inputs[] = {row_of_ids(model, TOKENS, tokens, 0, token_sizes, room),
                         row_of_ids(model, POSITIONS, NULL, position, position_sizes, room + count)};
  wick_status status = wick_run(model->method, inputs, INPUT_COUNT, wk_job_error(job));
  wk_give_back(job, room);
  return status;
}

const float *wk_last_logits(wk_job *job, const wk_language_model *model, float *room) {
  wick_value output = wick_output(model->method, 0);
  wk_tensor row = wk_tensor_from(&output.tensor);
  while (row.type.rank > 1 && row.type.size[0] > 0) row = wk_at(&row, 0, row.type.size[0] - 1);
  if (row.type.rank != 1 || row.type.size[0] != model->vocabulary)
    wk_stop(job, WICK_RUN_FAILED, "the model gave %s, not rows of %d logits", wk_value_text(&output).text,
            (int)model->vocabulary);
  if (row.type.dtype == WICK_FLOAT32 && wk_is_dense(&row)) return row.data;
  wk_tensor converted = wk_dense(&(wk_type){WICK_FLOAT32, 1, {model->vocabulary}}, room);
  wk_copy(&converted, &row);
  return room;
}
