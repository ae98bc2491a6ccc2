#include "compiler/port_grids.h"

#include "passes/int8_ports.h"

static wk_graph *constant_method(const wk_graph *like, const char *name, wk_kind kind, double number) {
  wk_graph *g = wk_graph_new(like->job, like->sym, like->library, name);
  wk_val value = wk_value_new(g, kind);
  value->f = number;
  value->i = kind == WK_INT ? (wk_dim)number : 0;
  g->body.results = wk_duplicate(g->job, (const void *)&value, sizeof(wk_val));
  g->body.result_count = 1;
  WK_PUSH(g->job, g->output_names, name);
  return g;
}

// The names are ExecuTorch's: input0_scale and input0_zp, with a prefix for any method but forward.
wk_graph **wk_with_integer_ports(wk_graph **graphs, size_t *count) {
  wk_job *job = graphs[0]->job;
  WK_VEC(wk_graph *) all = {0};
  for (size_t i = 0; i < *count; i++) WK_PUSH(job, all, graphs[i]);
  for (size_t i = 0; i < *count; i++) {
    wk_graph *g = graphs[i];
    const char *prefix = strcmp(g->name, "forward") == 0 ? "" : wk_printf(job, "%s_", g->name);
    wk_integer_ports ports = wk_make_ports_integer(g);
    for (size_t k = 0; k < ports.count; k++) {
      const wk_integer_port *port = &ports.at[k];
      const char *name = wk_printf(job, "%s%s%d", prefix, port->is_input ? "input" : "output", port->index);
      WK_PUSH(job, all, constant_method(g, wk_printf(job, "%s_scale", name), WK_FLOAT, port->grid.scale));
      WK_PUSH(job, all, constant_method(g, wk_printf(job, "%s_zp", name), WK_INT, port->grid.zero_point));
      wk_tell(job, wk_printf(job, "%s is %s, with scale %.9g and zero point %d", name,
                             wk_dtype_name(port->grid.dtype), port->grid.scale, (int)port->grid.zero_point));
    }
  }
  *count = all.count;
  return all.at;
}
