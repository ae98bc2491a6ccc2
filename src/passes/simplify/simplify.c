#include "passes/simplify.h"

#include "passes/simplify/rules.h"

// A round finds all that it can going forward. Another is needed only when a rewrite frees an earlier node.
enum { MOST_ROUNDS = 4 };

static void apply(wk_graph *g, const wk_rule *const *tables) {
  for (int round = 0; round < MOST_ROUNDS; round++) {
    bool merged = wk_merge_duplicates(g);
    if (!wk_rewrite_some(g, tables, NULL) && !merged) return;
  }
}

void wk_simplify(wk_graph *g) {
  // Formulas are recognised before weights absorb the constants that they are recognised by.
  apply(g, (const wk_rule *[]){wk_quantised_rules, wk_shape_rules, wk_identity_rules, wk_activation_rules,
                               wk_norm_rules, wk_attention_rules, wk_head_rules, wk_span_rules, wk_rotary_rules,
                               NULL});
  apply(g, (const wk_rule *[]){wk_quantised_rules, wk_shape_rules, wk_identity_rules, wk_weight_rules, NULL});
  if (wk_narrow_to_rows(g)) apply(g, (const wk_rule *[]){wk_shape_rules, NULL});
}

void wk_merge_moves(wk_graph *g) { apply(g, (const wk_rule *[]){wk_shape_rules, NULL}); }
