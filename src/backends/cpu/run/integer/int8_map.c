// Elementwise steps with bytes on either side: quantise, dequantise, add, multiply, and functions of one value.
#include "backends/cpu/run/integer/reals.h"
#include "backends/cpu/run/kernels/lines.h"

enum { Y, A, B, PIECE = 256, TABLE = UINT8_MAX + 1 };

typedef struct {
  const wk_cpu_mapping *m;
  wick_dtype dtypes[WK_CPU_LINE_TENSORS];
  bool is_binary;
  reader a, b;
  writer y;
  const uint8_t *table; // NULL, or y for each byte of a
  // Where a and y are contiguous along different dimensions, lines follow a's, and this is y's.
  int64_t turns, turn_bytes[WK_CPU_LINE_TENSORS];
} mapper;

// Returns the floats: either `to`, which has room for a piece, or the line's own.
static const float *read_piece(float *to, wk_cpu_line from, wick_dtype dtype, const reader *grid,
                               int64_t count) {
  if (dtype == WICK_FLOAT32) {
    if (from.step == sizeof *to) return (const float *)from.data;
    for (int64_t i = 0; i < count; i++) memcpy(&to[i], from.data + i * from.step, sizeof *to);
    return to;
  }
  uint8_t gathered[PIECE];
  for (int64_t i = 0; from.step != 1 && i < count; i++) gathered[i] = (uint8_t)from.data[i * from.step];
  const uint8_t *bytes = from.step == 1 ? (const uint8_t *)from.data : gathered;
  const reader r = *grid;
  vf32 v[PARTS];
  EACH_CHUNK(count, read_bytes(v, bytes + i, lanes, &r); write_floats(to + i, v, CHUNK));
  return to;
}

static void write_piece(wk_cpu_line to, const float *from, wick_dtype dtype, const writer *grid,
                        int64_t count) {
  if (dtype == WICK_FLOAT32 && to.step == sizeof *from) {
    memmove(to.data, from, (size_t)count * sizeof *from);
  } else if (dtype == WICK_FLOAT32) {
    for (int64_t i = 0; i < count; i++) memcpy(to.data + i * to.step, &from[i], sizeof *from);
  } else {
    uint8_t bytes[PIECE];
    const writer w = *grid;
    write_row_of_bytes(to.step == 1 ? (uint8_t *)to.data : bytes, from, count, &w);
    if (to.step == 1) return;
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < count; i++) to.data[i * to.step] = (char)bytes[i];
  }
}

static void map_piece(const mapper *p, const wk_cpu_line *lines, int64_t count) {
  const wk_cpu_mapping *m = p->m;
  if (p->table) {
    const wk_cpu_line a = lines[A], y = lines[Y];
    const uint8_t *table = p->table;
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < count; i++) y.data[i * y.step] =
        (char)table[(uint8_t)a.data[i * a.step]];
    return;
  }
  float result[PIECE], other[PIECE];
  const float *x = read_piece(result, lines[A], p->dtypes[A], &p->a, count);
  if (p->is_binary) {
    const float *b = read_piece(other, lines[B], p->dtypes[B], &p->b, count), factor = m->binary.p;
    if (m->binary.opcode == WK_CPU_ADD)
      WK_EACH_VECTOR(count,
                     v_store(result + i, v_load_up_to(x + i, lanes) + factor * v_load_up_to(b + i, lanes)));
    else
      WK_EACH_VECTOR(count, v_store(result + i, v_load_up_to(x + i, lanes) * v_load_up_to(b + i, lanes)));
    x = result;
  }
  if (m->activation.opcode != WK_CPU_IDENTITY) {
    wk_cpu_apply(&m->activation, x, result, count, 1, 0);
    x = result;
  }
  write_piece(lines[Y], x, p->dtypes[Y], &p->y, count);
}

static void map_line(void *user, const wk_cpu_line *lines, int64_t count) {
  const mapper *p = user;
  for (int64_t done = 0; done < count; done += PIECE)
    for (int64_t turn = 0; turn < p->turns; turn++) {
      wk_cpu_line piece[WK_CPU_LINE_TENSORS];
      for (int i = 0; i < WK_CPU_LINE_TENSORS; i++)
        piece[i] = (wk_cpu_line){lines[i].data + done * lines[i].step + turn * p->turn_bytes[i], lines[i].step};
      map_piece(p, piece, wk_cpu_min(PIECE, count - done));
    }
}

// A function of one byte has few results, and they are worked out once.
static void fill_table(const mapper *p, uint8_t *table) {
  uint8_t all[TABLE];
  for (int i = 0; i < TABLE; i++) all[i] = (uint8_t)i;
  map_piece(p, (const wk_cpu_line[]){{(char *)table, 1}, {(char *)all, 1}, {0}}, TABLE);
}

static wick_status run(const wk_cpu_call *c) {
  mapper p = {c->params, .is_binary = !wk_cpu_is_absent(&c->in[1]), .turns = 1};
  wk_tensor t[] = {*c->out, c->in[0], c->in[p.is_binary]};
  for (int i = 0; i < WK_CPU_LINE_TENSORS; i++) p.dtypes[i] = t[i].type.dtype;
  p.a = reader_of(p.dtypes[A], &p.m->a);
  if (p.is_binary) p.b = reader_of(p.dtypes[B], &p.m->b);
  if (wk_cpu_is_byte(p.dtypes[Y])) p.y = writer_of(p.dtypes[Y], &p.m->y, ANY_RANGE);
  uint8_t table[TABLE];
  if (!p.is_binary && wk_cpu_is_byte(p.dtypes[A]) && wk_cpu_is_byte(p.dtypes[Y]) &&
      p.m->activation.opcode > WK_CPU_CLAMP) {
    fill_table(&p, table);
    p.table = table;
  }
  wk_cpu_simplify(t, WK_CPU_LINE_TENSORS);
  int last = t->type.rank - 1;
  if (t[A].stride[last] > 1 && t[A].stride[last - 1] == 1 && t->type.size[last - 1] > t->type.size[last]) {
    p.turns = t->type.size[last];
    for (int i = 0; i < WK_CPU_LINE_TENSORS; i++) {
      p.turn_bytes[i] = t[i].stride[last] * (int64_t)wk_dtype_size(p.dtypes[i]);
      t[i].type.rank--;
    }
  }
  wk_cpu_each_line(c, t, map_line, &p);
  return WICK_OK;
}

static bool is_operand(const wk_tensor *t, const wk_cpu_grid *grid, const wk_tensor *y) {
  return !wk_cpu_is_absent(t) && wk_cpu_are_reals(t, grid) && wk_same_sizes(&t->type, &y->type);
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_mapping *m = c->params;
  return is_operand(c->out, &m->y, c->out) && is_operand(&c->in[0], &m->a, c->out) &&
         wk_cpu_is_activation(&m->activation) &&
         (wk_cpu_is_absent(&c->in[1]) || (is_operand(&c->in[1], &m->b, c->out) &&
                                          (m->binary.opcode == WK_CPU_ADD || m->binary.opcode == WK_CPU_MUL)));
}

const wk_cpu_kernel WK_SET(wk_cpu_int8_map) = {2, 1, WK_CPU_WORDS(wk_cpu_mapping), accepts, run};
