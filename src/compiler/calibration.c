// Each value passes through a probe on the way to its readers. That keeps the cpu backend from fusing it away,
// works inside branches and loops, and takes no more memory than a run does.
#include "compiler/calibration.h"

#include "compiler/trial.h"
#include "graph/copy.h"
#include "passes/quantise/operands.h"

enum { VALUE, SLOT };

typedef struct {
  wk_op probe;
  WK_VEC(wk_observation *) slots;
  const wk_quantisation *plan; // of the method that is getting its probes
  wk_val *probed; // by value id
} probing;

static wick_status probe_shape(wk_call *c) { return wk_set_result(c, 0, &c->arg[VALUE].tensor.type); }

static wick_status probe_run(wk_call *c) {
  const probing *p = c->op->detail;
  wk_copy(&c->out[0].tensor, &c->arg[VALUE].tensor);
  wk_observe(p->slots.at[c->arg[SLOT].i], &c->out[0].tensor);
  return WICK_OK;
}

static wk_val through_probe(wk_builder *b, const wk_use *use, wk_val v) {
  probing *p = (probing *)b->detail;
  if (!p->plan->observed[v->id]) return v;
  wk_val *probed = &p->probed[v->id];
  if (*probed && (*probed)->producer->region == use->region) return *probed;
  WK_PUSH(b->job, p->slots, p->plan->observed[v->id]);
  return *probed = wk_call_op(b, &p->probe, (const wk_val[]){v, wk_int(b, (wk_dim)p->slots.count - 1)}, 2);
}

void wk_calibrate(wk_graph *const *graphs, wk_quantisation *plans, size_t count,
                  const wick_compile_options *options) {
  wk_job *job = graphs[0]->job;
  probing *p = WK_NEW(job, probing);
  p->probe = (wk_op){"wick::probe",
                     "wick::probe.out",
                     "(Tensor value, int slot) -> Tensor",
                     probe_shape,
                     probe_run,
                     WK_IN_PLACE,
                     p};
  wk_graph **probed = WK_ARRAY(job, wk_graph *, count);
  for (size_t i = 0; i < count; i++) {
    wk_plan_observations(graphs[i], &plans[i]);
    probed[i] = wk_copy_graph(graphs[i]);
    p->plan = &plans[i];
    p->probed = WK_ARRAY(job, wk_val, graphs[i]->value_count);
    wk_replace_operands(probed[i], graphs[i]->node_count, "calibrate", through_probe, p);
  }
  wk_trial *trial = wk_open_trial(probed, count, options, &p->probe);
  for (size_t i = 0; i < options->sample_count; i++) {
    wk_progress(job, "calibrating", (double)i / (double)options->sample_count);
    wk_run_sample(trial, i);
  }
  wk_close_trial(trial);
}
