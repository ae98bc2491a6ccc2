#include <math.h>

#include "emit/code.h"
#include "emit/numbering.h"

// A work arena beyond this is surely a mistake, and offsets below it cannot overflow.
enum { LARGEST_ARENA_GIB = 256 };

static bool is_too_large(uint64_t bytes) { return bytes > (uint64_t)LARGEST_ARENA_GIB << 30; }

void wk_check_memory(const wk_graph *g, uint64_t bytes, const char *what) {
  if (is_too_large(bytes))
    wk_stop(g->job, WICK_UNSUPPORTED, "'%s' needs %.0f GiB for %s; the limit is %d", g->name,
            ceil(ldexp((double)bytes, -30)), what, LARGEST_ARENA_GIB);
}

uint64_t wk_planned_bytes(const wk_graph *g, const wk_type *type) {
  wk_type planned = *type;
  for (int d = 0; d < type->rank; d++) {
    planned.size[d] = wk_dim_planned(g->sym, type->size[d]);
    if (planned.size[d] > INT32_MAX)
      wk_stop(g->job, WICK_UNSUPPORTED, "dimension %d of %s can reach %lld; a .pte holds sizes up to %d%s", d,
              wk_type_text(g->sym, type).text, (long long)planned.size[d], INT32_MAX,
              wk_type_is_static(g->sym, type) ? "" : " (try --bound)");
  }
  uint64_t bytes = wk_type_bytes(&planned);
  if (is_too_large(bytes)) wk_check_memory(g, bytes, wk_type_text(NULL, &planned).text);
  return bytes;
}

void wk_lay_out_states(wk_state_layout *layout, const wk_graph *g) {
  for (size_t i = 0; i < g->states.count; i++) {
    wk_val state = g->states.at[i].value;
    void **entry = wk_map_text_slot(g->job, &layout->by_name, state->name);
    if (*entry) {
      const wk_type *known = &((const wk_state_place *)*entry)->first.value->type;
      if (known->dtype != state->type.dtype || !wk_same_sizes(known, &state->type))
        wk_stop(g->job, WICK_BAD_INPUT, "the buffer '%s' is %s in '%s' but %s in an earlier method",
                state->name, wk_type_text(g->sym, &state->type).text, g->name,
                wk_type_text(g->sym, known).text);
      continue;
    }
    wk_state_place *place = WK_NEW(g->job, wk_state_place);
    *place = (wk_state_place){g->states.at[i], layout->bytes};
    *entry = place;
    WK_PUSH(g->job, layout->places, place);
    layout->bytes += wk_planned_bytes(g, &state->type);
    layout->bytes += -layout->bytes % WK_PLAN_ALIGNMENT;
    wk_check_memory(g, layout->bytes, "its buffers");
  }
}

int32_t wk_add_buffer(wk_code *code, uint64_t bytes) {
  WK_PUSH(code->graph->job, code->buffers, (wk_buffer){.bytes = bytes, .first = INT32_MAX, .last = 0});
  return (int32_t)code->buffers.count - 1;
}

static int32_t add_slot(wk_code *code, wk_slot slot) {
  for (int d = 0; slot.type == WK_PTE_TENSOR && d < slot.value->type.rank; d++)
    code->grows |= wk_dim_may_grow(code->graph->sym, slot.value->type.size[d]);
  WK_PUSH(code->graph->job, code->slots, slot);
  return (int32_t)code->slots.count - 1;
}

static wk_slot slot_for(const wk_code *code, wk_val v) {
  static const wk_pte_value_type types[] = {
      [WK_NONE] = WK_PTE_NULL,    [WK_TENSOR] = WK_PTE_TENSOR, [WK_INT] = WK_PTE_INT,
      [WK_FLOAT] = WK_PTE_DOUBLE, [WK_BOOL] = WK_PTE_BOOL,     [WK_STRING] = WK_PTE_STRING};
  if ((size_t)v->kind >= WK_COUNT(types))
    wk_stop(code->graph->job, WICK_UNSUPPORTED, "'%s' takes or returns a list, which must be flattened",
            code->graph->name);
  return (wk_slot){.type = types[v->kind], .value = v, .buffer = -1};
}

int32_t wk_fresh_slot(wk_code *code, wk_val v) {
  wk_slot slot = slot_for(code, v);
  if (v->kind == WK_TENSOR) slot.buffer = wk_add_buffer(code, wk_planned_bytes(code->graph, &v->type));
  slot.is_computed = v->kind == WK_INT || v->kind == WK_FLOAT || v->kind == WK_BOOL;
  return add_slot(code, slot);
}

int32_t wk_slot_over(wk_code *code, wk_val v, int32_t base, bool is_view) {
  wk_slot slot = slot_for(code, v);
  slot.buffer = code->slots.at[base].buffer;
  slot.state = code->slots.at[base].state;
  slot.is_view = is_view;
  uint64_t bytes = wk_planned_bytes(code->graph, &v->type);
  if (!is_view && slot.buffer >= 0 && bytes > code->buffers.at[slot.buffer].bytes)
    code->buffers.at[slot.buffer].bytes = bytes;
  return add_slot(code, slot);
}

int32_t wk_state_slot(wk_code *code, const wk_state *state, const wk_state_place *place) {
  wk_slot slot = slot_for(code, state->value);
  slot.state = place;
  slot.initial = state->initial;
  return add_slot(code, slot);
}

// The slot with these contents, added if there is none.
static int32_t pooled(wk_code *code, wk_slot slot, const void *contents, size_t bytes) {
  wk_job *job = code->graph->job;
  uint8_t *key = wk_alloc(job, bytes + 1, 1);
  key[0] = (uint8_t)slot.type;
  if (bytes) memcpy(key + 1, contents, bytes);
  int32_t *index = wk_number_of(job, &code->pool, key, bytes + 1);
  if (*index < 0) *index = add_slot(code, slot);
  return *index;
}

static int32_t literal_slot(wk_code *code, wk_val v) {
  wk_slot slot = slot_for(code, v);
  if (v->kind == WK_NONE) return pooled(code, slot, NULL, 0);
  if (v->kind == WK_STRING) return pooled(code, slot, v->s, strlen(v->s));
  if (v->kind == WK_FLOAT) return pooled(code, slot, &v->f, sizeof v->f);
  if (wk_dim_is_symbolic(code->graph->sym, v->i))
    wk_stop(code->graph->job, WICK_UNSUPPORTED, "internal error: nothing computes the size %s",
            wk_dim_text(code->graph->sym, v->i).text);
  return pooled(code, slot, &v->i, sizeof v->i);
}

int32_t wk_slot_of(wk_code *code, wk_val v) {
  int32_t *slot = &code->slot_by_id[v->id];
  if (*slot >= 0) return *slot;
  if (!v->constant && (v->producer || v->is_parameter || v->kind == WK_TENSOR))
    wk_stop(code->graph->job, WICK_UNSUPPORTED, "internal error: value %u is used before it is made", v->id);
  if (v->constant) wk_planned_bytes(code->graph, &v->type); // for its limits
  *slot = v->constant ? add_slot(code, slot_for(code, v)) : literal_slot(code, v);
  return *slot;
}

int32_t wk_list_slot(wk_code *code, wk_pte_value_type type, wk_indices items) {
  return pooled(code, (wk_slot){.type = type, .items = items, .buffer = -1}, items.at,
                items.count * sizeof(int32_t));
}

int32_t wk_false_slot(wk_code *code) { return literal_slot(code, wk_value_new(code->graph, WK_BOOL)); }
int32_t wk_none_slot(wk_code *code) { return literal_slot(code, wk_value_new(code->graph, WK_NONE)); }
