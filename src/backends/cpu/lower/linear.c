// What linear layers share, whatever their weights are.
#include "backends/cpu/lower/lowerer.h"

enum { X, WEIGHT, BIAS };

wk_cpu_view wk_cpu_linear_bias(wk_cpu_lowerer *l, const wk_node *linear) {
  wk_val bias = linear->in[BIAS];
  return wk_is_none(bias) ? WK_CPU_NO_VIEW : wk_cpu_bias(l, bias, linear->in[WEIGHT]->type.size[0]);
}

bool wk_cpu_is_projection(const wk_node *linear, const wk_cpu_epilogue *e) {
  return !e->residual && (wk_is_none(linear->in[BIAS]) || linear->in[BIAS]->constant);
}

static void add_readers(wk_cpu_lowerer *l, wk_val v, bool is_rounded, const wk_cpu_family *family,
                        wk_cpu_groups *found) {
  enum { MOST_USERS = 16 };
  const wk_node *const *users;
  size_t count = wk_cpu_users(l, v, &users);
  for (size_t i = 0; i < count && count <= MOST_USERS; i++) {
    if (!is_rounded && users[i]->op == &wk_op_round_dynamically)
      add_readers(l, users[i]->out[0], true, family, found);
    wk_cpu_group *group = wk_cpu_group_of(l, users[i]);
    bool is_new = group->family == family;
    for (size_t k = 0; k < found->count; k++) is_new &= found->at[k] != group;
    if (is_new) WK_PUSH(l->job, *found, group);
  }
}

wk_cpu_groups wk_cpu_readers_of(wk_cpu_lowerer *l, wk_val x, const wk_cpu_family *family) {
  wk_cpu_groups found = {0};
  add_readers(l, x, false, family, &found);
  return found;
}

static bool only_feeds_linear_layers(wk_cpu_lowerer *l, wk_val v, int views) {
  const wk_node *const *users;
  size_t count = wk_cpu_users(l, v, &users);
  for (size_t i = 0; i < count; i++)
    if (users[i]->op != &wk_op_linear &&
        !(views > 0 && wk_cpu_keeps_rows(users[i]) && only_feeds_linear_layers(l, users[i]->out[0], views - 1)))
      return false;
  return count == (size_t)v->uses;
}

wk_cpu_view wk_cpu_new_rows(wk_cpu_lowerer *l, wk_val v) {
  enum { CROWDING = 256 }; // rows a multiple of so many floats apart share few cache sets
  enum { LINE = 16, MOST_VIEWS = 2 };
  wk_type padded = v->type;
  wk_dim *width = &padded.size[padded.rank - 1];
  if (!wk_dim_is_symbolic(l->sym, *width) && *width % CROWDING == 0 &&
      only_feeds_linear_layers(l, v, MOST_VIEWS))
    *width += LINE;
  wk_cpu_view y = wk_cpu_new(l, &padded, NULL);
  y.type = v->type;
  wk_cpu_bind(l, v, y);
  return y;
}
