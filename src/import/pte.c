#include "host/program.h"
#include "import/pte_reader.h"

typedef struct {
  wk_imports *imports;
  const wick_program *program;
  const wick_registry *registry;
  const char *name_in_file, *name;
  wick_method *method;
  wk_pte_sizes *sizes;
  wk_graph *graph;
} importing;

static void close_program(void *program) { wick_program_close(program); }
static void close_registry(void *registry) { wick_registry_close(registry); }
static void close_method(void *method) { wick_method_close(method); }

static wick_status never_run(wick_context *context, void *user, wick_value *args, size_t count) {
  (void)user, (void)args, (void)count;
  return wk_fail(context->error, WICK_UNSUPPORTED, "this can be imported, but not run");
}

// Knows every kernel that the graph may hold, and no backend but XNNPACK.
static const wick_registry *reading_registry(const wk_imports *imports) {
  wk_job *job = imports->job;
  wick_registry *registry;
  wk_check(job, wick_registry_open(&registry, wk_job_error(job)));
  wk_defer(job, close_registry, registry);
  registry->backends = NULL;
  wick_backend *xnnpack = WK_NEW(job, wick_backend);
  *xnnpack =
      (wick_backend){sizeof *xnnpack, "XnnpackBackend", .init = wk_keep_xnnpack_payload, .execute = never_run};
  wk_check(job, wick_registry_add_backend(registry, xnnpack, wk_job_error(job)));
  for (size_t i = 0; i < imports->options->custom_op_count; i++) {
    wick_custom_op op = {sizeof op, imports->options->custom_ops[i], never_run};
    wk_check(job, wick_registry_add_op(registry, &op, wk_job_error(job)));
  }
  return registry;
}

static wk_val declare_input(wk_pte *r, wk_builder *b, uint32_t index) {
  const wk_method_port *port = &r->method->inputs[index];
  wk_val input = port->frozen ? wk_pte_read(r, b, port->slot) : wk_value_new(r->graph, port->slot->kind);
  input->name = port->port.name;
  if (port->frozen) return input;
  input->is_parameter = true;
  if (input->kind == WK_TENSOR)
    input->type = wk_pte_planned_type(port->slot);
  else
    input->i = wk_pte_input_size(r->sizes, index, 0);
  for (int d = 0; d < input->type.rank; d++) input->type.size[d] = wk_pte_input_size(r->sizes, index, d);
  return wk_pte_write(r, b, port->slot, input);
}

static void declare_results(wk_pte *r, wk_builder *b) {
  const wick_method *method = r->method;
  wk_graph *g = r->graph;
  WK_VEC(wk_val) outputs = {0}, results = {0};
  // These reads may find more states.
  for (uint32_t i = 0; i < method->written_count; i++) {
    WK_PUSH(r->job, outputs, wk_pte_read(r, b, method->written_inputs[i].value));
    WK_PUSH(r->job, g->written_inputs, (int)method->written_inputs[i].input);
  }
  for (uint32_t i = 0; i < method->output_count; i++) {
    WK_PUSH(r->job, outputs, wk_pte_read(r, b, method->outputs[i].slot));
    WK_PUSH(r->job, g->output_names, method->outputs[i].port.name);
  }
  for (size_t i = 0; i < g->states.count; i++) WK_PUSH(r->job, results, wk_pte_final_state(r, b, i));
  for (size_t i = 0; i < outputs.count; i++) WK_PUSH(r->job, results, outputs.at[i]);
  g->body.results = results.at;
  g->body.result_count = (int)results.count;
  wk_close(b, wk_list(b, results.at, (int)results.count));
}

static void build_graph(wk_job *job, void *user) {
  importing *m = user;
  wk_graph *g = m->graph = wk_graph_new(job, m->imports->sym, m->imports->library, m->name);
  wk_pte r = {job, g, m->method, m->sizes, WK_ARRAY(job, wk_val, m->method->slot_count)};
  wk_flat flat;
  wk_table containers = wk_flat_table(wk_method_plan(m->method, &flat), WK_PTE_PLAN_CONTAINERS);
  g->in_spec = wk_flat_string(containers, WK_PTE_CONTAINERS_INPUTS);
  g->out_spec = wk_flat_string(containers, WK_PTE_CONTAINERS_OUTPUTS);
  g->body.params = WK_ARRAY(job, wk_val, m->method->input_count);
  wk_builder *ports = wk_pte_open(&r, wk_pte_source(&r, "method"));
  for (uint32_t i = 0; i < m->method->input_count; i++)
    g->body.params[g->body.param_count++] = declare_input(&r, ports, i);
  wk_pte_import_code(&r);
  declare_results(&r, ports);
}

static void import_method(wk_job *job, void *user) {
  importing *m = user;
  wick_method_options options = {sizeof options, m->registry};
  wk_check(job, wick_method_open(m->program, m->name_in_file, &options, &m->method, wk_job_error(job)));
  wk_defer(job, close_method, m->method);
  m->sizes = wk_pte_sizes_new(m->imports, m->method);
  wick_status status;
  do {
    wk_pte_watch_sizes(m->sizes);
    status = wk_attempt(job, build_graph, m);
  } while (wk_pte_sizes_changed(m->sizes));
  wk_watch_equalities(m->imports->sym, NULL, NULL);
  wk_check(job, wk_note(wk_job_error(job), status, "while importing method %s", m->name_in_file));
  wk_tidy(m->graph);
  wk_number_handles(m->graph);
  WK_PUSH(job, m->imports->pure, m->graph);
}

void wk_import_pte(wk_imports *imports, const char *path, const char *name) {
  wk_job *job = imports->job;
  wick_program *program;
  wick_program_options options = wk_source_options(imports->options);
  wk_check(job, wick_program_open(path, &options, &program, wk_job_error(job)));
  wk_defer(job, close_program, program);
  if (program->meta.data)
    wk_stop(job, WICK_BAD_INPUT, "Wick has already compiled %s; compile its source instead", path);
  const wick_registry *registry = reading_registry(imports);
  for (size_t i = 0; i < wick_program_method_count(program); i++) {
    const char *own = wick_program_method_name(program, i);
    importing m = {imports, program, registry, own, strcmp(own, "forward") == 0 ? name : own};
    wick_status status = wk_attempt(job, import_method, &m);
    if (status == WICK_OK) continue;
    if (!imports->may_skip) wk_check(job, status);
    if (m.method)
      wk_tell(job, wk_printf(job, "%s is left as ExecuTorch wrote it: %s", own, wk_job_error(job)->text));
    imports->skipped = true;
  }
}
