// Which nodes are lowered together, and where each value is.
#include "backends/cpu/lower/lowerer.h"
#include "graph/constant.h"
#include "graph/quantised.h"

typedef struct {
  WK_VEC(const wk_node *) users;
  wk_cpu_view view;
} value_facts;

typedef struct {
  const wk_cpu_family *family;
  wk_cpu_group *group;
  size_t position;
} node_facts;

static void *facts_in(wk_job *job, wk_map *map, uint32_t id, size_t size) {
  void **slot = wk_map_slot(job, map, &id, sizeof id);
  if (!*slot) *slot = wk_alloc(job, 1, size);
  return *slot;
}

static value_facts *of_value(wk_cpu_lowerer *l, wk_val v) {
  return facts_in(l->job, &l->values, v->id, sizeof(value_facts));
}
static node_facts *of_node(wk_cpu_lowerer *l, const wk_node *n) {
  return facts_in(l->job, &l->nodes, n->id, sizeof(node_facts));
}

wk_cpu_group *wk_cpu_group_of(wk_cpu_lowerer *l, const wk_node *n) { return of_node(l, n)->group; }

void wk_cpu_join(wk_cpu_lowerer *l, wk_cpu_group *group, const wk_node *n) {
  of_node(l, n)->group = group;
  WK_PUSH(l->job, group->nodes, n);
  if (!group->last || of_node(l, n)->position > of_node(l, group->last)->position) group->last = n;
}

size_t wk_cpu_users(wk_cpu_lowerer *l, wk_val v, const wk_node *const **users) {
  const value_facts *facts = of_value(l, v);
  *users = facts->users.at;
  return facts->users.count;
}

bool wk_cpu_is_free(wk_cpu_lowerer *l, const wk_node *n, const wk_cpu_family *family) {
  return !of_node(l, n)->group && of_node(l, n)->family == family;
}

const wk_node *wk_cpu_free_user(wk_cpu_lowerer *l, wk_val v, const wk_cpu_family *family) {
  const wk_node *const *users;
  if (v->uses != 1 || wk_cpu_users(l, v, &users) != 1) return NULL;
  return wk_cpu_is_free(l, users[0], family) ? users[0] : NULL;
}

static void note_user(wk_cpu_lowerer *l, wk_val v, const wk_node *n) {
  for (int i = 0; i < v->count; i++) note_user(l, v->item[i], n);
  if (v->kind != WK_TENSOR || v->constant) return;
  value_facts *facts = of_value(l, v);
  WK_PUSH(l->job, facts->users, n);
}

void wk_cpu_form_groups(wk_cpu_lowerer *l, const wk_cpu_family *const *families) {
  size_t count = l->partition->node_count;
  node_facts **facts = WK_ARRAY(l->job, node_facts *, count);
  for (size_t i = 0; i < count; i++) {
    const wk_node *n = l->partition->nodes[i];
    facts[i] = of_node(l, n);
    *facts[i] = (node_facts){wk_cpu_family_of(l->graph, n, NULL), NULL, i};
    for (int j = 0; j < n->in_count; j++) note_user(l, n->in[j], n);
  }
  for (const wk_cpu_family *family; (family = *families++) != NULL;)
    for (size_t i = 0; i < count; i++) {
      size_t at = family->backwards ? count - 1 - i : i;
      if (facts[at]->family != family || facts[at]->group) continue;
      wk_cpu_group *group = WK_NEW(l->job, wk_cpu_group);
      group->family = family;
      wk_cpu_join(l, group, l->partition->nodes[at]);
      if (family->fuse) family->fuse(l, group);
    }
}

static void write_constant(wk_job *job, const void *constant, void *to) {
  wk_write_constant(job, (wk_val)constant, ((wk_val)constant)->type.dtype, to);
}

wk_cpu_view wk_cpu_view_of(wk_cpu_lowerer *l, wk_val v) {
  if (!v || v->kind != WK_TENSOR) return WK_CPU_NO_VIEW;
  if (!v->constant) return of_value(l, v)->view;
  if (wk_is_quantised_weight(v, NULL)) return wk_cpu_expanded(l, v);
  const void *identity = wk_constant_identity(v);
  return wk_cpu_store(l, &v->type, (wk_blob){wk_type_bytes(&v->type), write_constant, v},
                      (const void *)&identity, sizeof identity);
}

void wk_cpu_bind(wk_cpu_lowerer *l, wk_val v, wk_cpu_view view) { of_value(l, v)->view = view; }
