// A node's metadata: where in the user's model it came from.
#include <stdlib.h>

#include "import/pt2_reader.h"

// Whether a frame is in torch itself, or in code that torch generated.
static bool is_torchs(wk_job *job, const char *file) {
  static const char *const marks[] = {"-packages/torch/", "/torch/nn/", "/torch/_",      "/torch/fx/",
                                      "/torch/export/",   "/torch/ao/", "/torch/utils/", "<eval_with_key>"};
  char *path = wk_printf(job, "/%s", file);
  for (char *c = path; (c = strchr(c, '\\')) != NULL;) *c = '/';
  for (size_t i = 0; i < WK_COUNT(marks); i++) {
    if (strstr(path, marks[i])) return true;
  }
  return false;
}

// The next line, without the white space around it.
static char *take_line(wk_job *job, const char **at) {
  *at += strspn(*at, " \t\r\n");
  size_t length = strcspn(*at, "\r\n");
  *at += length;
  return wk_duplicate(job, *at - length, length);
}

static bool starts_frame(const char *at) { return strncmp(at + strspn(at, " \t\r\n"), "File \"", 6) == 0; }

// A frame is `File "f", line N, in fn` and then, usually, that line's text.
static void read_trace(wk_job *job, const char *at, wk_origin *origin) {
  WK_VEC(const char *) frames = {0};
  int best = -1;
  while (*at) {
    bool is_frame = starts_frame(at);
    char *file = take_line(job, &at), *rest = is_frame ? strstr(file, "\", line ") : NULL;
    if (!rest) continue;
    file += strlen("File \"");
    *rest = 0;
    uint32_t line = (uint32_t)strtoul(rest + strlen("\", line "), &rest, 10);
    const char *function = strncmp(rest, ", in ", 5) == 0 ? rest + 5 : "?";
    const char *text = starts_frame(at) ? "" : take_line(job, &at);
    WK_PUSH(job, frames, wk_printf(job, "%s:%u in %s%s%s", file, line, function, *text ? ": " : "", text));

    // The innermost of the user's frames; failing that of torch's, as for a bare nn.Sequential.
    int merit = !is_torchs(job, file) ? 2 : *file != '<';
    if (merit < best) continue;
    best = merit;
    origin->file = file;
    origin->line = line;
    origin->text = *text ? text : NULL;
  }
  origin->frames = frames.at;
  origin->frame_count = frames.count;
}

// The stack is "key,path,class" entries joined by ";", innermost last. A class may hold commas.
static void read_module(wk_job *job, const char *stack, wk_origin *origin) {
  const char *innermost = strrchr(stack, ';');
  const char *path = strchr(innermost ? innermost : stack, ',');
  const char *class_name = path ? strchr(++path, ',') : NULL;
  if (!class_name) return;
  origin->module = wk_duplicate(job, path, (size_t)(class_name - path));
  origin->module_class = wk_copy_text(job, class_name + 1);
}

static const char *greatest_ancestor(wk_job *job, const char *from_node) {
  json_object *ancestor = NULL;
  for (json_object *list = wk_json_parse(job, from_node, strlen(from_node)); wk_json_length(list) > 0;
       list = json_object_object_get(ancestor, "from_node")) {
    ancestor = wk_json_item(list, wk_json_length(list) - 1);
  }
  const char *name = wk_json_optional_text(ancestor, "name");
  return name ? wk_printf(
                    job, "%s in %s", name,
                    wk_json_printed(job, json_object_object_get(ancestor, "graph_id"), JSON_C_TO_STRING_SPACED))
              : NULL;
}

// In older exports a node has no name of its own, but its first result has the same.
static const char *node_name(const wk_pt2 *r, json_object *node, const char *op) {
  const char *name = wk_json_optional_text(node, "name");
  json_object *first = wk_json_item(json_object_object_get(node, "outputs"), 0);
  if (!name && first) name = wk_pt2_name_of(r, first);
  return name ? name : op;
}

wk_origin *wk_pt2_origin(wk_pt2 *r, json_object *node, const char *op) {
  json_object *metadata = json_object_object_get(node, "metadata");
  const char *trace = wk_json_optional_text(metadata, "stack_trace");
  wk_origin *origin = WK_NEW(r->job, wk_origin);
  if (trace) {
    void **parsed = wk_map_text_slot(r->job, &r->traces, trace);
    if (!*parsed) read_trace(r->job, trace, *parsed = WK_NEW(r->job, wk_origin));
    *origin = *(const wk_origin *)*parsed;
  }
  origin->node = wk_copy_text(r->job, node_name(r, node, op));
  origin->op = wk_copy_text(r->job, op);
  origin->custom = wk_copy_text(r->job, wk_json_optional_text(metadata, "custom"));

  const char *torch_fn = wk_json_optional_text(metadata, "torch_fn"); // "conv2d_1;builtin_function.conv2d"
  origin->torch_fn =
      wk_copy_text(r->job, torch_fn && strchr(torch_fn, ';') ? strchr(torch_fn, ';') + 1 : torch_fn);
  const char *modules = wk_json_optional_text(metadata, "nn_module_stack");
  // Nodes that PyTorch adds for itself, such as size checks, have a placeholder there.
  if (modules && !strstr(modules, "_empty_nn_module_stack")) read_module(r->job, modules, origin);
  const char *from_node = wk_json_optional_text(metadata, "from_node");
  if (from_node) origin->ancestor = greatest_ancestor(r->job, from_node);
  return origin;
}
