#include "runtime/registry.h"

#include <string.h>

wick_status wk_registry_start(const wk_op *const *ops, wk_allocator allocator, wick_registry **registry,
                              wick_error *err) {
  struct {
    wick_registry registry;
    wk_kernels kernels;
  } * both;
  *registry = NULL;
  WK_ALLOCATE(both, 1, &allocator, err);
  both->kernels.ops = ops;
  if (ops) both->registry.kernels = &both->kernels;
  both->registry.allocator = allocator;
  *registry = &both->registry;
  return WICK_OK;
}

wick_status wick_registry_load(const wick_kernel *const *kernels, wick_memory *memory, wick_registry **registry,
                               wick_error *error) {
  return wk_registry_start(kernels, wk_fixed_allocator(memory), registry, error);
}

void wick_registry_add_part(wick_registry *registry, const wick_part *part) {
  registry->parts[part->id] = part;
}

const char *wk_part_name(wk_part_id id) {
  static const char *const names[WK_PART_COUNT] = {"wick_dynamic_sizes", "wick_control_flow",
                                                   "wick_written_inputs", "wick_initial_state"};
  return names[id];
}

void wick_registry_close(wick_registry *registry) {
  if (registry) wk_release(registry->allocator);
}

const wk_op *wk_find_kernel(const wick_registry *registry, const char *name, const char *overload,
                            wk_execute_fn **execute) {
  size_t length = strlen(name);
  for (const wk_kernels *kernels = registry->kernels; kernels; kernels = kernels->next) {
    for (const wk_op *const *op = kernels->ops; *op; op++) {
      if (!(*op)->kernel || strncmp((*op)->kernel, name, length) != 0) continue;
      const char *rest = (*op)->kernel + length;
      if (*overload ? *rest != '.' || strcmp(rest + 1, overload) != 0 : *rest != '\0') continue;
      *execute = kernels->execute;
      return *op;
    }
  }
  return NULL;
}

wk_settings *wk_find_backend(wk_settings *list, const char *name) {
  while (list && strcmp(list->backend.name, name) != 0) list = list->next;
  return list;
}

wick_status wick_registry_add_backend(wick_registry *registry, const wick_backend *backend, wick_error *error) {
  registry->delegation = &wk_delegates;
  return wk_add_settings(&registry->backends, backend, NULL, &registry->allocator, error);
}

const wick_backend *wick_registry_backend(const wick_registry *registry, size_t index) {
  for (wk_settings *entry = registry->backends; entry; entry = entry->next) {
    bool hidden = wk_find_backend(registry->backends, entry->backend.name) != entry;
    if (!hidden && index-- == 0) return entry->given;
  }
  return NULL;
}
