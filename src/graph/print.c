// A graph as text, for --dump and for tests:
//   %2: float32[1, 8] = aten::relu(%1)  # 3 model.py:12 | functionalise
#include "graph/quantised.h"

typedef struct {
  const wk_graph *graph;
  FILE *file;
  uint32_t *numbers; // by value id, from 1, in the order of appearance
  uint32_t last_number;
} printer;

WK_PRINTF(2) static void put(const printer *p, const char *format, ...) {
  va_list args;
  va_start(args, format);
  (void)vfprintf(p->file, format, args);
  va_end(args);
}

static void print_values(printer *p, const wk_val *values, int count, void (*print)(printer *p, wk_val v)) {
  for (int i = 0; i < count; i++) {
    put(p, "%s", i ? ", " : "");
    print(p, values[i]);
  }
}

static void print_literal(printer *p, wk_val v) {
  switch (v->kind) {
    case WK_INT: put(p, "%s", wk_dim_text(p->graph->sym, v->i).text); break;
    case WK_FLOAT: put(p, v->f > -1e9 && v->f < 1e9 && v->f == (int)v->f ? "%.1f" : "%.9g", v->f); break;
    case WK_BOOL: put(p, v->i ? "True" : "False"); break;
    case WK_STRING: put(p, "'%s'", v->s); break;
    default: put(p, "None");
  }
}

static void print_use(printer *p, wk_val v) {
  double number;
  wk_quantised_weight weight;
  if (!v || v->kind == WK_REGION) {
    put(p, v ? "{...}" : "_");
  } else if (v->kind == WK_LIST) {
    put(p, "[");
    print_values(p, v->item, v->count, print_use);
    put(p, "]");
  } else if (wk_is_literal(v)) {
    print_literal(p, v);
  } else if (v->constant) {
    put(p, "%s%s%s", v->name ? v->name : "", v->name ? ":" : "", wk_type_text(NULL, &v->type).text);
    if (wk_is_quantised_weight(v, &weight))
      put(p, "{int%d}", weight.bits);
    else if (wk_known_number(p->graph, v, &number))
      put(p, "{%.9g}", number);
  } else if (v->name) {
    put(p, "%%%s", v->name);
  } else {
    if (!p->numbers[v->id]) p->numbers[v->id] = ++p->last_number;
    put(p, "%%%u", p->numbers[v->id]);
  }
}

static void print_definition(printer *p, wk_val v) {
  print_use(p, v);
  if (v->kind == WK_TENSOR) put(p, ": %s", wk_type_text(p->graph->sym, &v->type).text);
  if (wk_is_literal(v)) return;
  if (v->kind == WK_FLOAT) put(p, ": float");
  if (v->kind == WK_INT || v->kind == WK_BOOL) {
    put(p, ": %s{%s}", v->kind == WK_INT ? "int" : "bool", wk_dim_text(p->graph->sym, v->i).text);
  }
}

static void print_trace(const printer *p, const wk_trace *trace) {
  if (!trace) return;
  print_trace(p, trace->earlier);
  put(p, " | %s", trace->rule);
}

static void print_region(printer *p, const wk_region *region, int indent);

static void print_node(printer *p, const wk_node *node, int indent) {
  put(p, "%*s", indent, "");
  print_values(p, node->out, node->out_count, print_definition);
  put(p, "%s%s(", node->out_count ? " = " : "", wk_node_name(node));
  print_values(p, node->in, node->in_count, print_use);
  put(p, ")  #");
  for (int i = 0; i < node->origin_count; i++) put(p, "%c%u", i ? ',' : ' ', node->origins[i]->handle);
  put(p, " %s", wk_source_of(p->graph->job, node->origins[0]));
  print_trace(p, node->trace);
  put(p, "\n");
  for (int i = 0; i < node->in_count; i++) {
    if (!node->in[i] || node->in[i]->kind != WK_REGION) continue;
    put(p, "%*s", indent + 2, "");
    print_region(p, node->in[i]->region, indent + 2);
  }
}

static void print_region(printer *p, const wk_region *region, int indent) {
  put(p, "(");
  print_values(p, region->params, region->param_count, print_definition);
  put(p, "):\n");
  WK_EACH_NODE (node, region) print_node(p, node, indent + 2);
  put(p, "%*sreturn ", indent + 2, "");
  print_values(p, region->results, region->result_count, print_use);
  put(p, "\n");
}

void wk_print_graph(const wk_graph *g, FILE *file) {
  printer p = {g, file, WK_ARRAY(g->job, uint32_t, g->value_count), 0};
  for (size_t i = 0; i < g->states.count; i++) {
    put(&p, "state ");
    print_definition(&p, g->states.at[i].value);
    put(&p, "\n");
  }
  for (size_t i = 0; i < g->guards.count; i++)
    put(&p, "guard %s\n", wk_dim_text(g->sym, g->guards.at[i].holds).text);
  put(&p, "%s", g->name);
  print_region(&p, &g->body, 0);
}
