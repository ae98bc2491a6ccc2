// Once all steps are known, drops the copy that an update writes into, wherever nothing reads the original.
#include "backends/cpu/lower/lowerer.h"

typedef struct {
  size_t last_use; // a step
  uint32_t merged_into; // itself, unless another buffer has taken its place
} buffer_facts;

static buffer_facts *survey_buffers(wk_cpu_lowerer *l) {
  buffer_facts *facts = WK_ARRAY(l->job, buffer_facts, l->buffers.count);
  for (uint32_t i = 0; i < l->buffers.count; i++) facts[i].merged_into = i;
  for (size_t i = 0; i < l->steps.count; i++)
    for (size_t j = 0; j < l->steps.at[i].views.count; j++) {
      uint32_t buffer = l->steps.at[i].views.at[j].buffer;
      if (buffer != WK_CPU_ABSENT) facts[buffer].last_use = i;
    }
  return facts;
}

// An input's bytes can serve only as an output's, which is for the emitter to arrange.
static bool hand_over_input(wk_cpu_lowerer *l, const wk_cpu_buffer_draft *from, const wk_cpu_buffer_draft *to,
                            wk_delegate *delegate) {
  const wk_partition *p = l->partition;
  if (from->place != WK_CPU_IN_ARGUMENT || from->source >= p->input_count || to->place != WK_CPU_IN_ARGUMENT)
    return false;
  size_t output = to->source - p->input_count;
  const wk_type *before = &p->inputs[from->source]->type, *after = &p->outputs[output]->type;
  if (!wk_same_sizes(before, after)) return false;
  if (!delegate->updates) delegate->updates = WK_ARRAY(l->job, wk_update, p->output_count);
  delegate->updates[output] = (wk_update){true, (int)from->source};
  return true;
}

// Whether the step is a copy that is no longer needed.
static bool merge_buffers(wk_cpu_lowerer *l, buffer_facts *facts, size_t step, wk_delegate *delegate) {
  if (!l->steps.at[step].spares_original) return false;
  const wk_cpu_view *original = l->steps.at[step].views.at;
  uint32_t copy = facts[original[1].buffer].merged_into;
  wk_cpu_buffer_draft *from = &l->buffers.at[original->buffer], *to = &l->buffers.at[copy];
  if (facts[original->buffer].last_use != step || original->offset != 0 || from->bytes != to->bytes ||
      !wk_cpu_is_dense(l->sym, original))
    return false;
  if (from->place != WK_CPU_IN_SCRATCH) return hand_over_input(l, from, to, delegate);
  facts[original->buffer].merged_into = copy;
  from->bytes = 0;
  return true;
}

void wk_cpu_update_in_place(wk_cpu_lowerer *l, wk_delegate *delegate) {
  buffer_facts *facts = survey_buffers(l);
  // Backwards, so that a chain of updates ends up in its last buffer.
  for (size_t i = l->steps.count; i-- > 0;)
    l->steps.at[i].spares_original = merge_buffers(l, facts, i, delegate);
  size_t kept = 0;
  for (size_t i = 0; i < l->steps.count; i++) {
    wk_cpu_step_draft *step = &l->steps.at[i];
    if (step->spares_original) {
      // The next step is of the same group, and also answers for the views that waited for a step.
      size_t own = wk_cpu_group_of(l, step->nodes.at[0])->nodes.count;
      for (size_t j = own; j < step->nodes.count; j++) WK_PUSH(l->job, step[1].nodes, step->nodes.at[j]);
      continue;
    }
    for (wk_cpu_view *view = step->views.at; view < step->views.at + step->views.count; view++)
      if (view->buffer != WK_CPU_ABSENT) view->buffer = facts[view->buffer].merged_into;
    l->steps.at[kept++] = *step;
  }
  l->steps.count = kept;
}
