#include "graph/constant.h"

#include "graph/internal.h"
#include "graph/quantised.h"

enum {
  SMALL_BYTES = 4096, // evaluated at once, and known by content
  FREE_ELEMENTS = 1 << 16, // how far a folded result may outgrow four times its operands
  LONGEST_RECIPE = 8,
  READS_BEFORE_KEEPING = 4,
};

struct wk_constant {
  wk_tensor view; // has no data while there is a recipe
  const wk_node *recipe;
  int depth;
  int *reads;
  const wk_constant *identity;
  const wk_node *weight_recipe; // of a quantised weight, whose operands are values of the graph that made it
};

typedef WK_VEC(int64_t) key;

static void add_to_key(wk_job *job, key *k, const void *bytes, size_t length) {
  for (size_t at = 0; at < length; at += sizeof(int64_t)) {
    int64_t word = 0;
    memcpy(&word, (const char *)bytes + at, length - at < sizeof word ? length - at : sizeof word);
    WK_PUSH(job, *k, word);
  }
}

static key key_for(wk_job *job, char tag, const wk_type *type) {
  key k = {0};
  add_to_key(job, &k, (int64_t[]){tag, type->dtype, type->rank}, 3 * sizeof(int64_t));
  add_to_key(job, &k, type->size, (size_t)type->rank * sizeof(wk_dim));
  return k;
}

static const wk_constant *intern(wk_graph *g, const key *k, wk_constant constant) {
  void **slot = wk_map_slot(g->job, wk_library_constants(g->library), k->at, k->count * sizeof(int64_t));
  if (!*slot) {
    constant.reads = WK_NEW(g->job, int);
    wk_constant *first = *slot = wk_duplicate(g->job, &constant, sizeof constant);
    first->identity = first;
  }
  return *slot;
}

static const wk_constant *stored(wk_graph *g, wk_tensor view) {
  size_t bytes = wk_type_bytes(&view.type);
  key k = key_for(g->job, bytes <= SMALL_BYTES ? 'b' : 'v', &view.type);
  if (bytes <= SMALL_BYTES) {
    wk_tensor dense = wk_dense(&view.type, wk_alloc(g->job, bytes, 1));
    wk_copy(&dense, &view);
    view = dense;
    add_to_key(g->job, &k, view.data, bytes);
  } else {
    add_to_key(g->job, &k, &view.data, sizeof view.data);
    add_to_key(g->job, &k, view.stride, (size_t)view.type.rank * sizeof(int64_t));
  }
  return intern(g, &k, (wk_constant){.view = view});
}

wk_val wk_constant_new(wk_graph *g, const wk_tensor *view, const char *name) {
  wk_val v = wk_value_new(g, WK_TENSOR);
  v->type = view->type;
  v->name = name;
  v->constant = stored(g, *view);
  return v;
}

const void *wk_constant_identity(wk_val constant) {
  return constant->constant ? constant->constant->identity : NULL;
}

const wk_node *wk_weight_recipe(wk_val constant) { return constant->constant->weight_recipe; }

// A node's call with real tensors, and the memory to give back after it.
typedef struct {
  wk_call call;
  WK_VEC(void *) borrowed;
} evaluation;

static void load_tensor(wk_job *job, evaluation *e, wk_val v, wk_tensor *tensor) {
  if (v->kind != WK_TENSOR) return;
  wk_elements elements = wk_read_constant(job, v);
  *tensor = elements.tensor;
  if (elements.borrowed) WK_PUSH(job, e->borrowed, elements.borrowed);
}

static wick_status begin_evaluation(wk_job *job, const wk_node *node, evaluation *e) {
  void *arguments;
  *e = (evaluation){.call = wk_call_for(job, node, &arguments)};
  WK_PUSH(job, e->borrowed, arguments);
  for (int i = 0; i < node->in_count; i++) {
    wk_val v = node->in[i];
    load_tensor(job, e, v, &e->call.arg[i].tensor);
    for (int j = 0; j < v->count; j++) load_tensor(job, e, v->item[j], &e->call.arg[i].list.tensors[j]);
  }
  return node->op->shape(&e->call);
}

static void end_evaluation(wk_job *job, const evaluation *e) {
  for (size_t i = 0; i < e->borrowed.count; i++) wk_give_back(job, e->borrowed.at[i]);
}

// Evaluates a recipe into dense memory at `to`.
static void cook(wk_job *job, const wk_constant *c, void *to) {
  evaluation e;
  wick_status status = begin_evaluation(job, c->recipe, &e);
  if (status == WICK_OK) {
    e.call.out[0].tensor = wk_dense(&c->view.type, to);
    status = c->recipe->op->run(&e.call);
  }
  end_evaluation(job, &e);
  wk_check(job, wk_note(e.call.err, status, "in %s on constants at %s", c->recipe->op->name,
                        wk_source_of(job, c->recipe->origins[0])));
}

wk_elements wk_read_constant(wk_job *job, wk_val constant) {
  const wk_constant *c = constant->constant;
  if (!c->recipe) return (wk_elements){c->view, NULL};
  void *data = wk_borrow(job, wk_type_bytes(&c->view.type));
  cook(job, c, data);
  wk_elements elements = {wk_dense(&c->view.type, data), data};
  if (++*c->reads < READS_BEFORE_KEEPING) return elements;
  // Else slicing one many times would be quadratic.
  *(wk_constant *)c =
      (wk_constant){.view = elements.tensor, .identity = c->identity, .weight_recipe = c->weight_recipe};
  return (wk_elements){elements.tensor, NULL};
}

void wk_release_constant(wk_job *job, wk_elements *elements) {
  wk_give_back(job, elements->borrowed);
  elements->borrowed = NULL;
}

void wk_write_constant(wk_job *job, wk_val constant, wick_dtype dtype, void *to) {
  if (constant->constant->recipe && dtype == constant->type.dtype) {
    cook(job, constant->constant, to);
    return;
  }
  wk_elements elements = wk_read_constant(job, constant);
  wk_tensor target = wk_dense(&constant->type, to);
  target.type.dtype = dtype;
  wk_copy(&target, &elements.tensor);
  wk_release_constant(job, &elements);
}

typedef struct {
  wk_graph *graph;
  bool all_known;
  int64_t elements;
  int depth; // of the longest recipe among them
} operand_survey;

static void survey_operand(void *user, wk_val *slot) {
  operand_survey *s = user;
  wk_val v = *slot;
  if (v->constant) {
    s->elements = wk_dim_add(NULL, s->elements, wk_numel(NULL, &v->type));
    if (v->constant->depth > s->depth) s->depth = v->constant->depth;
  } else if (!wk_is_literal(v) || wk_dim_is_symbolic(s->graph->sym, v->i)) {
    s->all_known = false;
  }
}

static void add_operand_to_key(wk_job *job, key *k, wk_val v) {
  const void *identity = v->constant ? wk_constant_identity(v) : NULL;
  add_to_key(job, k, (int64_t[]){v->kind, v->i, v->count, (intptr_t)identity}, 4 * sizeof(int64_t));
  add_to_key(job, k, &v->f, sizeof v->f);
  if (v->s) add_to_key(job, k, v->s, strlen(v->s) + 1);
  for (int i = 0; i < v->count; i++) add_operand_to_key(job, k, v->item[i]);
}

static void fold_lazily(wk_graph *g, const wk_node *node, int depth) {
  wk_val result = node->out[0];
  key k = key_for(g->job, 'r', &result->type);
  add_to_key(g->job, &k, &node->op, sizeof(const wk_op *));
  for (int i = 0; i < node->in_count; i++) add_operand_to_key(g->job, &k, node->in[i]);
  result->constant = intern(g, &k, (wk_constant){{.type = result->type}, node, depth});
}

// However small it is, it stays a recipe.
static void fold_weight(wk_graph *g, const wk_node *node, int depth) {
  fold_lazily(g, node, depth);
  wk_constant *own = wk_duplicate(g->job, node->out[0]->constant, sizeof *own);
  own->weight_recipe = node;
  node->out[0]->constant = own;
}

static bool fold_as_view(wk_graph *g, const wk_node *node) {
  evaluation e;
  wk_tensor view;
  bool is_view = begin_evaluation(g->job, node, &e) == WICK_OK && node->op->view(&e.call, &view);
  if (is_view) {
    node->out[0]->constant = stored(g, view);
    node->out[0]->name = node->in[0]->name;
  }
  end_evaluation(g->job, &e);
  return is_view;
}

// A node that fails stays in the graph: it may be in a branch that never runs.
static bool fold_now(wk_graph *g, const wk_node *node) {
  evaluation e;
  wick_status status = begin_evaluation(g->job, node, &e);
  wk_arg *out = e.call.out;
  for (int i = 0; status == WICK_OK && i < node->out_count; i++) {
    if (out[i].kind != WK_TENSOR) continue;
    out[i].tensor = wk_dense(&out[i].tensor.type, wk_alloc(g->job, wk_type_bytes(&out[i].tensor.type), 1));
  }
  if (status == WICK_OK && node->op->run) status = node->op->run(&e.call);
  for (int i = 0; status == WICK_OK && i < node->out_count; i++) {
    wk_val v = node->out[i];
    v->kind = out[i].kind;
    v->i = v->kind == WK_INT || v->kind == WK_BOOL ? out[i].i : 0;
    if (v->kind == WK_FLOAT) v->f = out[i].f;
    if (v->kind != WK_TENSOR) continue;
    v->type = out[i].tensor.type;
    v->constant = stored(g, out[i].tensor);
  }
  end_evaluation(g->job, &e);
  return status == WICK_OK;
}

static bool fold_results(wk_graph *g, const wk_node *node, const operand_survey *operands) {
  if (node->op == &wk_op_quantised_weight) {
    fold_weight(g, node, operands->depth + 1);
    return true;
  }
  int64_t elements = 0;
  for (int i = 0; i < node->out_count; i++) {
    elements = wk_dim_add(NULL, elements, wk_dim_planned(g->sym, wk_numel(g->sym, &node->out[i]->type)));
  }
  if (elements - FREE_ELEMENTS > wk_dim_mul(NULL, 4, operands->elements)) return false;
  if (node->op->view && operands->depth == 0 && fold_as_view(g, node)) return true;

  const wk_type *type = &node->out[0]->type;
  if (node->out_count > 1 || !wk_type_is_static(g->sym, type) || wk_type_bytes(type) <= SMALL_BYTES ||
      operands->depth >= LONGEST_RECIPE) {
    return fold_now(g, node);
  }
  fold_lazily(g, node, operands->depth + 1);
  return true;
}

bool wk_fold(wk_graph *g, wk_node *node) {
  if (node->op->flags & (WK_EFFECT | WK_WRITES_SELF | WK_ALIASES) || node->out_count == 0) return false;
  if (!node->op->run && node->out[0]->kind == WK_TENSOR) return false; // its kernel is the application's
  if (node->op == &wk_op_dequantise) return false; // it says that its user may work on the integers
  operand_survey operands = {g, true, 0, 0};
  wk_each_operand(node, survey_operand, &operands);
  if (!operands.all_known || !fold_results(g, node, &operands)) return false;
  for (int i = 0; i < node->out_count; i++) node->out[i]->producer = NULL;
  return true;
}
