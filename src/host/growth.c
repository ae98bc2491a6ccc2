#include "host/growth.h"

#include <stdlib.h>
#include <string.h>

#include "base/records.h"
#include "host/heap.h"
#include "plan/plan.h"

typedef struct spill {
  wk_block block;
  wk_span *user; // the buffer that it was last given to
  int32_t busy_until; // an instruction
  struct spill *next;
} spill;

struct wk_growth {
  wk_host host;
  wick_method *method;
  wk_buffer *plan; // parallel to the method's buffers, at the largest sizes met; NULL until one grows
  wk_span *homes; // the buffers as they were before this run's first spill
  wk_block arena;
  spill *spills;
  wk_block next_arena; // planned, but not yet moved into
  wk_block old_arena; // this and `old_spills` hold the last run's outputs, which may be this run's inputs
  spill *old_spills;
  wk_block stage;
};

static wk_growth *growth_of(wk_host *host) { return (wk_growth *)host; }

static int32_t instruction_at(wk_vector numbers, size_t index) {
  int64_t number = wk_i64_at(numbers, index);
  return number < 0 ? 0 : number > INT32_MAX - 1 ? INT32_MAX - 1 : (int32_t)number;
}

static bool read_plan(wk_growth *growth) {
  const wick_method *method = growth->method;
  if (!growth->homes) growth->homes = calloc(method->buffer_count, sizeof *growth->homes);
  if (growth->homes) growth->plan = calloc(method->buffer_count, sizeof *growth->plan);
  wk_flat flat;
  wk_table meta = wk_method_record(method, method->program->meta, WK_META_METHODS, &flat);
  wk_vector numbers = wk_flat_vector(meta, WK_METHOD_BUFFERS, 8);
  for (size_t i = 0; growth->plan && i < method->buffer_count; i++) {
    int32_t first = instruction_at(numbers, 3 * i + 1), last = instruction_at(numbers, 3 * i + 2);
    growth->plan[i] = (wk_buffer){method->buffers[i].capacity, first, last < first ? first : last};
  }
  return growth->plan != NULL;
}

// The smallest spill that is large enough and whose buffer is dead. No spill is freed during a run, so even a
// file with false lifetimes reads only memory that is the method's.
static spill *reuse_spill(wk_growth *growth, size_t bytes) {
  spill *best = NULL;
  for (spill *each = growth->spills; each; each = each->next) {
    bool idle = each->busy_until < (int32_t)growth->method->current;
    if (idle && each->block.bytes >= bytes && (!best || each->block.bytes < best->block.bytes)) best = each;
  }
  if (best && best->user->data == best->block.data) best->user->taken = true;
  return best;
}

static spill *new_spill(wk_growth *growth, size_t bytes) {
  size_t held = growth->arena.bytes;
  for (const spill *each = growth->spills; each; each = each->next) held += each->block.bytes;
  if (bytes > PTRDIFF_MAX || !wk_fits_in_memory(held + bytes)) return NULL;
  spill *added = calloc(1, sizeof *added);
  if (added) added->block = wk_block_new(bytes);
  if (!added || !added->block.data) {
    free(added);
    return NULL;
  }
  added->next = growth->spills;
  return growth->spills = added;
}

static wick_status grow(wk_host *host, wk_span *buffer, size_t bytes, bool keep, wick_error *err) {
  wk_growth *growth = growth_of(host);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, growth->plan || read_plan(growth), "out of memory");
  const wick_method *method = growth->method;
  wk_buffer *planned = &growth->plan[buffer - method->buffers];
  // By half at least, so that a size that creeps up is planned again only now and then.
  size_t room = (size_t)planned->bytes;
  if (bytes > room) room = bytes > room + room / 2 ? bytes : room + room / 2;
  if (!growth->spills) memcpy(growth->homes, method->buffers, method->buffer_count * sizeof *growth->homes);
  spill *given = reuse_spill(growth, room);
  if (!given) given = new_spill(growth, room);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, given, "out of memory: cannot get %zu more bytes", room);
  if (keep) memmove(given->block.data, buffer->data, buffer->capacity);
  given->user = buffer;
  given->busy_until = planned->last;
  *buffer = (wk_span){given->block.data, room, .may_grow = true};
  planned->bytes = room;
  return WICK_OK;
}

// If there is no memory for a new arena, the next run spills as this one did.
static void run_ends(wk_host *host) {
  wk_growth *growth = growth_of(host);
  if (!growth->spills) return;
  size_t count = growth->method->buffer_count;
  void *work = malloc(wk_plan_work_bytes(count) + 1);
  uint64_t bytes = work ? wk_plan(growth->plan, count, work) : UINT64_MAX;
  free(work);
  if (bytes <= PTRDIFF_MAX) growth->next_arena = wk_block_new((size_t)bytes);
}

static void move_to_next_arena(wk_growth *growth) {
  wick_method *method = growth->method;
  growth->old_arena = growth->arena;
  growth->arena = growth->next_arena;
  growth->next_arena = (wk_block){0};
  uint8_t *data = growth->arena.data;
  method->arenas[WK_ARENA_WORK] = (wk_span){data, growth->arena.bytes};
  for (size_t i = 0; i < method->buffer_count; i++)
    method->buffers[i] =
        (wk_span){data + growth->plan[i].offset, (size_t)growth->plan[i].bytes, .may_grow = true};
}

// Sends the buffers that spilled back to the arena, and forgets the sizes that did not fit in memory.
static void stay_in_arena(wk_growth *growth) {
  for (size_t i = 0; i < growth->method->buffer_count; i++) {
    growth->method->buffers[i] = growth->homes[i];
    growth->plan[i].bytes = growth->homes[i].capacity;
  }
}

static void run_begins(wk_host *host) {
  wk_growth *growth = growth_of(host);
  if (!growth->spills) return;
  if (growth->next_arena.data)
    move_to_next_arena(growth);
  else
    stay_in_arena(growth);
  growth->old_spills = growth->spills;
  growth->spills = NULL;
}

static void free_spills(spill **list) {
  while (*list) {
    spill *first = *list;
    *list = first->next;
    wk_block_free(&first->block);
    free(first);
  }
}

static bool holds_outputs(wk_host *host, const void *data) {
  const wk_growth *growth = growth_of(host);
  for (const spill *each = growth->old_spills; each; each = each->next)
    if (wk_overlap(data, 1, each->block.data, each->block.bytes)) return true;
  return wk_overlap(data, 1, growth->old_arena.data, growth->old_arena.bytes);
}

static void inputs_taken(wk_host *host) {
  free_spills(&growth_of(host)->old_spills);
  wk_block_free(&growth_of(host)->old_arena);
}

static void *stage(wk_host *host, size_t bytes) {
  wk_block *block = &growth_of(host)->stage;
  if (bytes <= block->bytes) return block->data;
  wk_block_free(block);
  *block = wk_block_new(bytes);
  return block->data;
}

static void *allocate_arena(void *self, size_t bytes, size_t alignment) {
  (void)alignment;
  wk_growth *growth = self;
  growth->arena = wk_block_new(bytes);
  return growth->arena.data;
}

static void destroy(void *object) {
  wk_growth *growth = object;
  free_spills(&growth->spills);
  wk_block_free(&growth->arena);
  wk_block_free(&growth->next_arena);
  wk_block_free(&growth->stage);
  free(growth->plan);
  free(growth->homes);
}

wick_status wk_growth_new(wk_allocator heap, wk_growth **growth, wk_allocator *work, wick_error *err) {
  WK_ALLOCATE(*growth, 1, &heap, err);
  wk_heap_on_release(heap, destroy, *growth);
  (*growth)->host = (wk_host){grow, stage, run_begins, holds_outputs, inputs_taken, run_ends};
  *work = (wk_allocator){allocate_arena, NULL, *growth};
  return WICK_OK;
}

void wk_growth_attach(wk_growth *growth, wick_method *method) {
  growth->method = method;
  method->host = &growth->host;
}
