// The rotary embedding: x cos + turned(x) sin, where turning makes (-q, p) of each pair (p, q).
//
// The tables broadcast to x but for their width, which may be less: the rest of a row passes through. Within
// that width, a pair is two neighbours if interleaved, and else one element from each half.
#include "ops/batch.h"

enum { X, COSINES, SINES, INTERLEAVED };

static wk_type turned_part(const wk_call *c) {
  wk_type part = c->arg[X].tensor.type;
  const wk_type *table = &c->arg[COSINES].tensor.type;
  part.size[part.rank - 1] = table->size[table->rank - 1];
  return part;
}

static wick_status rotary_shape(wk_call *c) {
  const wk_type *x = &c->arg[X].tensor.type;
  WK_TRY(wk_expect_floats(c, "the input", x));
  WK_TRY(wk_expect_rank(c, "the input", x, 1, WK_MAX_RANK));
  for (int i = COSINES; i <= SINES; i++) {
    const wk_type *table = &c->arg[i].tensor.type;
    WK_TRY(wk_expect_rank(c, "a table", table, 1, x->rank));
    WK_TRY(wk_expect_dtype(c, "a table", table, x->dtype));
    wk_type part = turned_part(c), wide = part;
    WK_TRY(wk_broadcast(c->sym, &wide, table, c->err));
    WK_TRY(wk_expect_sizes(c, "a table", &wide, &part));
  }
  wk_dim width = turned_part(c).size[x->rank - 1];
  WK_REQUIRE(c->err,
             wk_dim_may_equal(c->sym, wk_dim_mod(c->sym, width, 2), 0) &&
                 wk_dim_may_be_at_most(c->sym, width, x->size[x->rank - 1]),
             "the tables are %s wide; needs an even width of at most the input's",
             wk_dim_text(c->sym, width).text);
  return wk_set_result(c, 0, x);
}

static wk_real element_of(const wk_tensor *t, const int64_t *at) {
  return wk_load_real(t->type.dtype, t->data, wk_offset(t, at));
}

static wick_status rotary_run(wk_call *c) {
  const wk_tensor *x = &c->arg[X].tensor, *out = &c->out[0].tensor;
  wk_type part = turned_part(c);
  wk_copy(out, x);
  if (wk_numel(NULL, &part) == 0) return WICK_OK;
  wk_tensor cosines = wk_stretch(&c->arg[COSINES].tensor, &part),
            sines = wk_stretch(&c->arg[SINES].tensor, &part);
  int last = part.rank - 1;
  int64_t at[WK_MAX_RANK] = {0}, apart = c->arg[INTERLEAVED].i ? 1 : part.size[last] / 2;
  do {
    int64_t sign = at[last] / apart % 2 ? 1 : -1;
    wk_real partner = wk_load_real(x->type.dtype, x->data, wk_offset(x, at) - sign * apart * x->stride[last]);
    wk_store_real(
        out->type.dtype, out->data, wk_offset(out, at),
        element_of(x, at) * element_of(&cosines, at) + (wk_real)sign * partner * element_of(&sines, at));
  } while (wk_next_index(at, &part));
  return WICK_OK;
}

const wk_op wk_op_rotary = {"wick::rotary", "wick::rotary.out",
                            "(Tensor self, Tensor cos, Tensor sin, bool interleaved) -> Tensor", rotary_shape,
                            rotary_run};
