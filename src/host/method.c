// Registries and methods whose memory comes from the heap.
#include "base/records.h"
#include "host/backends.h"
#include "host/growth.h"
#include "host/heap.h"

static wick_status start_full_registry(wk_allocator heap, wick_registry **registry, wick_error *err) {
  wick_registry *full;
  WK_TRY(wk_registry_start(wk_all_ops, heap, &full, err));
  wick_registry_add_part(full, &wick_dynamic_sizes);
  wick_registry_add_part(full, &wick_control_flow);
  wick_registry_add_part(full, &wick_written_inputs);
  wick_registry_add_part(full, &wick_initial_state);
  size_t count = 0;
  while (wk_all_backends[count]) count++;
  while (count > 0) WK_TRY(wick_registry_add_backend(full, wk_all_backends[--count], err)); // to list in order
  *registry = full;
  return WICK_OK;
}

wick_status wick_registry_open(wick_registry **registry, wick_error *error) {
  *registry = NULL;
  wk_allocator heap;
  WK_TRY(wk_heap_new(&heap, error));
  wick_status status = start_full_registry(heap, registry, error);
  if (status != WICK_OK) wk_release(heap);
  return status;
}

static wick_status start_method(const wick_program *program, const char *name, wick_method_options options,
                                wk_allocator heap, wick_method **method, wick_error *err) {
  if (!options.registry) {
    wick_registry *registry;
    WK_TRY(start_full_registry(heap, &registry, err));
    options.registry = registry;
  }
  wk_growth *growth;
  wk_allocator work;
  WK_TRY(wk_growth_new(heap, &growth, &work, err));
  WK_TRY(wk_method_start(program, name, &options, heap, &work, method, err));
  wk_growth_attach(growth, *method);
  const wk_span *state = wk_state_of(*method);
  if (!state || options.share_state_with) return WICK_OK;
  // A cache fills from the start of each head, and may never be full.
  wk_expect_sparse_use(state->data, state->capacity);
  (*method)->host->clear_state = wk_clear_block;
  return WICK_OK;
}

wick_status wick_method_open(const wick_program *program, const char *name, const wick_method_options *options,
                             wick_method **method, wick_error *error) {
  *method = NULL;
  wick_method_options all;
  WK_TRY(wk_copy_sized(&all, sizeof all, options, error));
  wk_allocator heap;
  WK_TRY(wk_heap_new(&heap, error));
  wick_status status = start_method(program, name, all, heap, method, error);
  if (status != WICK_OK) wk_release(heap);
  return status;
}
