#include "backends/tosa/lower/layer.h"

#include <math.h>

bool tosa_clamp_bounds(const wk_graph *g, const wk_node *n, double *min, double *max) {
  *min = n->op == &wk_op_relu ? 0 : -INFINITY;
  *max = INFINITY;
  if (n->op != &wk_op_clamp && n->op != &wk_op_hardtanh) return n->op == &wk_op_relu;
  if (!wk_is_none(n->in[1]) && !wk_known_number(g, n->in[1], min)) return false;
  if (!wk_is_none(n->in[2]) && !wk_known_number(g, n->in[2], max)) return false;
  if (*min > *max) *min = *max;
  return *min <= *max;
}

static bool is_clamp(const wk_graph *g, const wk_node *n) {
  double min, max;
  return tosa_clamp_bounds(g, n, &min, &max);
}

typedef struct {
  wk_val value;
  int reads;
} search;

static void count_read(void *user, wk_val v) {
  search *s = user;
  s->reads += v == s->value;
}

// The graph keeps no lists of uses, but a quantise or dequantise is next to the node that it serves.
static const wk_node *sole_reader(const wk_node *n) {
  if (n->out_count != 1) return NULL;
  search s = {n->out[0]};
  for (const wk_node *reader = n->next; reader; reader = reader->next) {
    wk_each_input(reader, count_read, &s);
    if (s.reads) return s.reads == s.value->uses ? reader : NULL;
  }
  return NULL;
}

// The node before a quantise or clamp, if nothing else reads it.
static const wk_node *sole_source(const wk_node *n) {
  const wk_node *source = n->in[0]->producer;
  return source && source->op != &wk_op_quantise && source->region == n->region && source->out_count == 1 &&
                 n->in[0]->uses == 1
             ? source
             : NULL;
}

static bool ends_layer(const wk_graph *g, const wk_node *n) {
  return n->op == &wk_op_quantise || is_clamp(g, n);
}

tosa_layer tosa_layer_of(const wk_graph *g, const wk_node *n) {
  if (n->op == &wk_op_dequantise) n = sole_reader(n);
  while (n && ends_layer(g, n) && sole_source(n)) n = sole_source(n);
  if (!n || n->op == &wk_op_quantise) return (tosa_layer){0};
  tosa_layer layer = {n->op == &wk_op_dequantise ? NULL : n, n, NULL, -INFINITY, INFINITY};
  for (double min, max; (n = sole_reader(n)) && tosa_clamp_bounds(g, n, &min, &max);) {
    layer.min = fmin(fmax(layer.min, min), max);
    layer.max = fmin(fmax(layer.max, min), max);
  }
  if (n && n->op == &wk_op_quantise) layer.quantise = n;
  return layer;
}

static void note_float(void *found, wk_val v) {
  *(bool *)found |= v->kind == WK_TENSOR && wk_is_float(v->type.dtype);
}

bool tosa_is_free_of_floats(const wk_node *n) {
  bool found = false;
  wk_each_input(n, note_float, &found);
  for (int i = 0; i < n->out_count; i++) note_float(&found, n->out[i]);
  return !found;
}
