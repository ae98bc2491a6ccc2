#include "emit/delegate.h"

const char *wk_short_name(wk_job *job, const wk_node *n) {
  const char *name = strrchr(n->op->name, ':');
  name = name ? name + 1 : n->op->name;
  name += strspn(name, "_");
  return wk_printf(job, "%.*s", (int)strcspn(name, "."), name);
}
