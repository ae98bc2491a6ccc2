// A method's life: loading and closing.
#include <string.h>

#include "runtime/footprint.h"
#include "runtime/loader.h"

enum { BUDGET_PER_BYTE = 64, FREE_BYTES = 1024 };

void *wk_loader_take(wk_loader *loader, size_t count, size_t size) {
  size_t bytes = wk_bytes_of(count, size);
  if (bytes > loader->budget) {
    loader->plan.flat->damaged = true;
    return NULL;
  }
  loader->budget -= bytes;
  return wk_allocate(&loader->method->allocator, bytes, WK_OBJECT_ALIGNMENT, loader->err);
}

wk_table wk_method_record(const wick_method *method, wk_bytes record, int slot, wk_flat *flat) {
  wk_table root = wk_record_root(record, flat);
  return root.at ? wk_flat_item(root, slot, method->index) : root;
}

wk_table wk_method_plan(const wick_method *method, wk_flat *flat) {
  return wk_flat_item(wk_program_root(method->program, flat), WK_PTE_PROGRAM_PLANS, method->index);
}

static wick_status allocate_span(wk_span *span, size_t bytes, const wk_allocator *from, wick_error *err) {
  span->data = wk_allocate(from, bytes, WK_DATA_ALIGNMENT, err);
  span->capacity = bytes;
  return span->data ? WICK_OK : WICK_NO_MEMORY;
}

static wick_status load_arenas(wk_loader *loader, const wk_allocator *work) {
  wick_method *method = loader->method;
  wk_vector sizes = wk_flat_vector(loader->plan, WK_PTE_PLAN_ARENA_SIZES, 8);
  bool grows = !WK_SMALL && wk_flat_bool(loader->meta, WK_METHOD_GROWS);
  WK_TAKE(method->arenas, sizes.count, loader);
  method->arena_count = sizes.count;
  for (uint32_t id = 1; id < sizes.count; id++) {
    size_t bytes = wk_size_at(sizes, id);
    const wk_span *shared = id == WK_ARENA_STATE ? wk_state_to_share(loader) : NULL;
    WK_REQUIRE(loader->err, !shared || bytes <= shared->capacity, "the two methods do not have the same state");
    const wk_allocator *from = id == WK_ARENA_WORK && grows ? work : &method->allocator;
    wk_span *arena = &method->arenas[id];
    if (shared) {
      *arena = *shared;
      method->state_owner = loader->options->share_state_with->state_owner;
    } else {
      WK_TRY(allocate_span(arena, bytes, from, loader->err));
    }
  }
  if (!grows) return WICK_OK;
  WK_REQUIRE_FILE(loader->err, sizes.count > WK_ARENA_WORK, "the method has no work arena");
  method->buffer_count = wk_flat_vector(loader->meta, WK_METHOD_BUFFERS, 8).count / 3;
  WK_TAKE(method->buffers, method->buffer_count, loader);
  for (uint32_t i = 0; i < method->buffer_count; i++)
    method->buffers[i] = (wk_span){.data = method->arenas[WK_ARENA_WORK].data, .may_grow = true};
  return WICK_OK;
}

// A stock file leaves some inputs and outputs for its caller to provide.
static wick_status back_unplanned_tensors(wk_loader *loader) {
  wick_method *method = loader->method;
  for (uint32_t i = 0; i < method->slot_count; i++) {
    wk_held *held = method->slots[i].kind == WK_TENSOR ? method->slots[i].tensor : NULL;
    if (!held || !held->unplanned) continue;
    WK_TRY(allocate_span(&held->own, held->bytes, &method->allocator, loader->err));
  }
  return WICK_OK;
}

static wick_status load_parts(wk_loader *loader) {
  for (int id = 0; id < WK_PART_COUNT; id++) {
    if (!loader->needs[id]) continue;
    const wick_part *part = loader->method->parts[id] = loader->options->registry->parts[id];
    WK_REQUIRE_SUPPORT(loader->err, part, "this runtime lacks the part %s", wk_part_name(id));
    WK_TRY(part->load(loader));
  }
  return WICK_OK;
}

static wick_status load_plan(wk_loader *loader, const wk_allocator *work) {
  wick_method *method = loader->method;
  WK_TRY(wk_find_operators(loader));
  WK_TRY(load_arenas(loader, work));
  WK_TRY(wk_load_values(loader));
  WK_TRY(wk_load_instructions(loader));
  WK_TRY(wk_load_ports(loader));
  WK_TRY(load_parts(loader));
  WK_TRY(wk_name_outputs(loader));
  WK_TRY(back_unplanned_tensors(loader));
  if (!WK_SMALL) WK_TRY(wk_allow_loans(loader));
  if (!WK_SMALL) WK_TRY(wk_allow_undo(method, loader->err));
  method->call_memory = wk_allocate(&method->allocator, method->call_bytes, WK_OBJECT_ALIGNMENT, loader->err);
  return method->call_memory ? WICK_OK : WICK_NO_MEMORY;
}

static wick_status load(wick_method *method, const wick_method_options *options, const wk_allocator *work,
                        wick_error *err) {
  const wick_program *program = method->program;
  wk_flat flat, meta_flat;
  wk_loader loader = {
      .method = method,
      .options = options,
      .plan = wk_method_plan(method, &flat),
      .meta = wk_method_record(method, program->meta, WK_META_METHODS, &meta_flat),
      .budget = wk_bytes_of(FREE_BYTES + program->pte.table_bytes + program->meta.bytes, BUDGET_PER_BYTE),
      .err = err,
  };
  wick_status status = load_plan(&loader, work);
  if (status == WICK_OK && !flat.damaged && !meta_flat.damaged && method->delegation)
    status = method->delegation->start(&loader);
  // Damage comes first, since any other failure may be its echo.
  WK_REQUIRE_FILE(err, !flat.damaged && !meta_flat.damaged, "the file's tables are damaged");
  return status;
}

static wick_status find_plan(const wick_program *program, const char *name, uint32_t *index, wick_error *err) {
  const char *other;
  for (*index = 0; (other = wick_program_method_name(program, *index)) != NULL; ++*index)
    if (strcmp(other, name) == 0) return WICK_OK;
  wk_set_message(err, "there is no method \"%s\"; there are:", name);
  for (size_t i = 0; i < *index; i++) wk_append(err, " %s", wick_program_method_name(program, i));
  return WICK_NOT_FOUND;
}

wick_status wk_method_start(const wick_program *program, const char *name, const wick_method_options *options,
                            wk_allocator allocator, const wk_allocator *work, wick_method **method,
                            wick_error *err) {
  if (!name) name = "forward";
  uint32_t index;
  if (!WK_SMALL && program->fallback && find_plan(program, name, &index, NULL) != WICK_OK)
    program = program->fallback;
  WK_TRY(find_plan(program, name, &index, err));
  const wk_delegation *delegation = options->registry->delegation;
  WK_REQUIRE_OR(WICK_UNKNOWN_BACKEND, err, delegation || options->option_count == 0,
                "options are given, but the registry has no backends");
  if (delegation)
    WK_TRY(delegation->check_options(options->registry, options->options, options->option_count, err));
  WK_REQUIRE(err, !options->share_state_with || options->share_state_with->program == program,
             "state can be shared only with a method of the same program");
  wick_method *loaded;
  WK_ALLOCATE(loaded, 1, &allocator, err);
  loaded->program = program;
  loaded->index = index;
  loaded->state_owner = loaded;
  loaded->delegation = delegation;
  loaded->allocator = allocator;
  loaded->random = loaded->seed = options->seed;
  loaded->is_cancelled = options->is_cancelled;
  loaded->user = options->user;
  wick_status status = load(loaded, options, work, err);
  if (status == WICK_OK)
    *method = loaded;
  else if (delegation)
    delegation->close(loaded);
  return wk_note(err, status, "while loading method %s", name);
}

wick_status wick_method_load(const wick_program *program, const char *name, const wick_method_options *options,
                             wick_memory *memory, wick_method **method, wick_error *error) {
  *method = NULL;
  wick_method_options all;
  WK_TRY(wk_copy_sized(&all, sizeof all, options, error));
  WK_REQUIRE(error, all.registry, "wick_method_load needs a registry in its options");
  size_t used = memory->used;
  wk_allocator allocator = wk_fixed_allocator(memory);
  wick_status status = wk_method_start(program, name, &all, allocator, &allocator, method, error);
  if (status != WICK_OK) memory->used = used;
  return status;
}

void wick_method_close(wick_method *method) {
  if (!method) return;
  if (method->delegation) method->delegation->close(method);
  wk_release(method->allocator);
}

void wk_method_set_tracer(wick_method *method, wk_tracer *tracer) { method->tracer = tracer; }
