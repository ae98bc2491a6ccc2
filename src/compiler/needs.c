#include "compiler/needs.h"

#include "compiler/symbols.h"
#include "host/backends.h"
#include "host/heap.h"
#include "runtime/footprint.h"

// The heap, with a count of what a fixed block would give out at worst.
typedef struct {
  wk_allocator heap;
  size_t bytes;
} meter;

static size_t rounded(size_t bytes) {
  return (bytes + WK_OBJECT_ALIGNMENT - 1) / WK_OBJECT_ALIGNMENT * WK_OBJECT_ALIGNMENT;
}

static void *metered(void *self, size_t bytes, size_t alignment) {
  meter *m = self;
  m->bytes += rounded(bytes) + (alignment - WK_OBJECT_ALIGNMENT);
  return m->heap.allocate(m->heap.self, bytes, alignment);
}

static void release_meter(void *m) { wk_release(((meter *)m)->heap); }
static void close_method(void *method) { wick_method_close(method); }

static size_t saved_on_pointers(size_t count) {
  return rounded(count * sizeof(void *)) - rounded(count * WK_SMALL_POINTER);
}

static size_t small_call_bytes(const wick_method *method, const wk_instruction *instruction) {
  if (instruction->delegate) return instruction->arg_count * sizeof(wick_value);
  if (!instruction->kernel) return 0;
  if (instruction->kernel->op->flags & WK_CUSTOM) return method->call_bytes;
  uint32_t result_count;
  wk_call_results(instruction, &result_count);
  size_t bytes = ((size_t)instruction->kernel->param_count + result_count) * WK_SMALL_ARG;
  wk_slot *const *arg = instruction->args;
  for (const wk_param_form *param = instruction->kernel->params;
       arg < instruction->args + instruction->kernel->listed_count; param++)
    if (param->type != WK_PARAM_OUT_TYPE)
      bytes += (*arg++)->count * (param->type == WK_PARAM_TENSOR ? WK_SMALL_TENSOR : sizeof(int64_t));
  return bytes;
}

// Only of what is plentiful. All else is counted at this host's size, which is no smaller.
static size_t saved_when_small(const wick_method *method) {
  size_t saved = 0, call_bytes = 0;
  for (const wk_slot *slot = method->slots; slot < method->slots + method->slot_count; slot++)
    saved +=
        slot->kind == WK_TENSOR ? rounded(sizeof(wk_held)) - WK_SMALL_HELD : saved_on_pointers(slot->count);
  for (uint32_t i = 0; i < method->instruction_count; i++) {
    const wk_instruction *instruction = &method->instructions[i];
    saved += saved_on_pointers(instruction->arg_count) + sizeof *instruction - rounded(WK_SMALL_INSTRUCTION);
    size_t bytes = small_call_bytes(method, instruction);
    if (bytes > call_bytes) call_bytes = bytes;
  }
  return saved + method->call_bytes - call_bytes;
}

static void add_name(wk_job *job, wk_names *names, const char *name) {
  for (size_t i = 0; i < names->count; i++)
    if (names->at[i] == name) return;
  WK_PUSH(job, *names, name);
}

// Loading asks for all that a plan lists, whether it is called or not.
static void add_listed(wk_job *job, wk_needs *needs, const wick_method *method, const wick_registry *registry) {
  wk_flat flat;
  wk_vector operators = wk_flat_tables(wk_method_plan(method, &flat), WK_PTE_PLAN_OPERATORS);
  for (uint32_t i = 0; i < operators.count; i++) {
    wk_table table = wk_table_at(operators, i);
    wk_execute_fn *execute;
    const wk_op *op = wk_find_kernel(registry, wk_flat_string(table, WK_PTE_OPERATOR_NAME),
                                     wk_flat_string(table, WK_PTE_OPERATOR_OVERLOAD), &execute);
    if (op->flags & WK_CUSTOM) add_name(job, &needs->custom_ops, ((const wick_custom_op *)op->detail)->schema);
    for (size_t k = 0; k < wk_all_op_count; k++)
      if (wk_all_ops[k] == op) add_name(job, &needs->kernels, wk_op_symbols[k]);
  }
  for (const wk_settings *used = method->backends; used; used = used->next)
    for (size_t k = 0; k < WK_COUNT(wk_backend_symbols); k++)
      if (wk_all_backends[k] == used->given) add_name(job, &needs->backends, wk_backend_symbols[k]);
  for (int id = 0; id < WK_PART_COUNT; id++)
    if (method->parts[id]) add_name(job, &needs->parts, wk_part_name(id));
}

static void add_ports(wk_job *job, wk_needs *needs, const wick_method *method) {
  size_t bytes = 0;
  for (uint32_t i = 0; i < method->input_count; i++)
    if (method->inputs[i].slot->kind == WK_TENSOR) bytes += method->inputs[i].slot->tensor->bytes;
  if (bytes > needs->input_bytes) needs->input_bytes = bytes;
  int rank = 0;
  for (const wk_slot *slot = method->slots; slot < method->slots + method->slot_count; slot++)
    if (slot->kind == WK_TENSOR && slot->tensor->rank > rank) rank = slot->tensor->rank;
  if (rank > WK_SMALL_RANK)
    wk_tell(job,
            wk_printf(job, "a tensor has %d dimensions, and a runtime built with WICK_SMALL takes at most %d",
                      rank, WK_SMALL_RANK));
}

static wick_status never_run(wick_context *context, void *user, wick_value *args, size_t count) {
  (void)context, (void)user, (void)args, (void)count;
  return WICK_RUN_FAILED;
}

static void close_registry(void *registry) { wick_registry_close(registry); }

static void add_custom_ops(wk_job *job, wick_registry *registry, const char *const *schemas, size_t count) {
  for (size_t i = 0; i < count; i++)
    wk_check(job,
             wick_registry_add_op(registry, &(wick_custom_op){sizeof(wick_custom_op), schemas[i], never_run},
                                  wk_job_error(job)));
}

// Builds the program and the registry as firmware will, for what they take.
static void meter_the_rest(wk_job *job, const wick_program *program, const wk_needs *needs,
                           wk_allocator allocator) {
  wick_program *again;
  wick_registry *registry;
  wk_check(job, wk_program_start(program->pte.file, allocator, &again, wk_job_error(job)));
  wk_check(job, wk_registry_start(NULL, allocator, &registry, wk_job_error(job)));
  for (size_t i = 0; i < needs->backends.count; i++)
    for (size_t k = 0; k < WK_COUNT(wk_backend_symbols); k++)
      if (wk_backend_symbols[k] == needs->backends.at[i])
        wk_check(job, wick_registry_add_backend(registry, wk_all_backends[k], wk_job_error(job)));
  add_custom_ops(job, registry, needs->custom_ops.at, needs->custom_ops.count);
}

wk_needs wk_needs_of(wk_job *job, const wick_program *program, const wick_compile_options *options) {
  wick_registry *registry;
  wk_check(job, wick_registry_open(&registry, wk_job_error(job)));
  wk_defer(job, close_registry, registry);
  add_custom_ops(job, registry, options->custom_ops, options->custom_op_count);
  meter *m = WK_NEW(job, meter);
  wk_check(job, wk_heap_new(&m->heap, wk_job_error(job)));
  wk_defer(job, release_meter, m);
  wk_allocator allocator = {metered, NULL, m};

  wk_needs needs = {0};
  size_t saved = 0;
  for (size_t i = 0; i < wick_program_method_count(program); i++) {
    wick_method *method;
    wick_method_options loading = {sizeof loading, registry};
    wick_status status = wk_method_start(program, wick_program_method_name(program, i), &loading, allocator,
                                         &allocator, &method, wk_job_error(job));
    if (status == WICK_UNKNOWN_BACKEND && !program->meta.data)
      wk_append(wk_job_error(job), " (try --target cortex-m, which compiles the file again)");
    wk_check(job, status);
    wk_defer(job, close_method, method);
    WK_PUSH(job, needs.methods, method);
    add_listed(job, &needs, method, registry);
    add_ports(job, &needs, method);
    saved += saved_when_small(method);
  }
  meter_the_rest(job, program, &needs, allocator);
  needs.memory_bytes = m->bytes + WK_OBJECT_ALIGNMENT; // the block may start anywhere
  needs.small_memory_bytes = needs.memory_bytes - (sizeof(void *) > WK_SMALL_POINTER ? saved : 0);
  return needs;
}
