// The archive's layout and versions.
#include "import/identify.h"
#include "import/pt2_reader.h"

enum { SCHEMA_MAJOR = 8, LONGEST_JSON = INT32_MAX };

#define EXPORT_AGAIN "Wick reads exports from torch 2.9 on, so upgrade torch and export the model again"

static bool ends_with(const char *text, const char *end) {
  size_t length = strlen(text), tail = strlen(end);
  return length >= tail && strcmp(text + length - tail, end) == 0;
}

// The folder of the first entry called `name`, with its slash; NULL if there is none.
static const char *folder_of(const wk_archive *a, const char *name) {
  for (size_t i = 0; i < a->names.count; i++) {
    const char *entry = a->names.at[i];
    if (!ends_with(entry, name)) continue;
    size_t length = strlen(entry) - strlen(name);
    if (length == 0 || entry[length - 1] == '/') return wk_duplicate(a->job, entry, length);
  }
  return NULL;
}

static const char *describe_other_zip(const wk_archive *a) {
  if (folder_of(a, "serialized_exported_program.json")) return "was saved by torch 2.7 or older. " EXPORT_AGAIN;
  if (folder_of(a, "constants.pkl")) return "is a TorchScript file; from the original model, " WK_HOW_TO_EXPORT;
  if (folder_of(a, "data.pkl")) {
    return "is a torch.save checkpoint, which has no graph; load it in PyTorch, then " WK_HOW_TO_EXPORT;
  }
  for (size_t i = 0; i < a->names.count; i++) {
    if (ends_with(a->names.at[i], ".pt2") || ends_with(a->names.at[i], ".pte"))
      return "is a zip with a model inside; unpack it first";
  }
  return "is a zip file, but not a .pt2; to make one, " WK_HOW_TO_EXPORT;
}

static const wk_entry *entry_at(const wk_pt2 *r, const char *format, const char *model) {
  const char *split = strchr(format, '@');
  return wk_archive_read(
      r->archive, wk_printf(r->job, "%s%.*s%s%s", r->root, (int)(split - format), format, model, split + 1));
}

// `format` has an @ for the model's name.
static json_object *read_json(wk_pt2 *r, const char *format, const char *model) {
  const wk_entry *entry = entry_at(r, format, model);
  if (entry && entry->bytes >= LONGEST_JSON)
    wk_stop(r->job, WICK_UNSUPPORTED, "%s has %zu bytes of JSON in one entry; the limit is 2 GiB",
            r->archive->path, entry->bytes);
  json_object *root = entry ? wk_pt2_parse_outline(r, entry->data, entry->bytes) : NULL;
  if (!root)
    wk_pt2_damaged(r, "the entry %s of \"%s\" is missing, is not JSON, or nests too deeply", format, model);
  return root;
}

static void import_model(wk_pt2 r, const char *model, const char *method) {
  if (!entry_at(&r, "data/weights/@_weights_config.json", model) && entry_at(&r, "data/weights/@.pt", model)) {
    wk_stop(r.job, WICK_UNSUPPORTED, "%s was saved by torch 2.8, which pickles weights. " EXPORT_AGAIN,
            r.archive->path);
  }
  json_object *program = read_json(&r, "models/@.json", model);
  json_object *version = wk_json_field(&r, program, "schema_version", json_type_object);
  int major = json_object_get_int(wk_json_field(&r, version, "major", json_type_int));
  if (major != SCHEMA_MAJOR) {
    wk_stop(r.job, WICK_UNSUPPORTED, "%s has version %d of the export schema, and this Wick reads version %d",
            r.archive->path, major, SCHEMA_MAJOR);
  }
  r.ranges = wk_json_field(&r, program, "range_constraints", json_type_object);
  r.weights =
      wk_json_field(&r, read_json(&r, "data/weights/@_weights_config.json", model), "config", json_type_object);
  r.constants = wk_json_field(&r, read_json(&r, "data/constants/@_constants_config.json", model), "config",
                              json_type_object);
  r.graph = r.exported.graph = wk_graph_new(r.job, r.sym, r.imports->library, method);

  wk_pt2_read_method(&r, wk_json_field(&r, program, "graph_module", json_type_object));
  wk_tally_check(r.job, &r.missing, wk_printf(r.job, "%s uses operators that Wick lacks:", r.archive->path));
  wk_pt2_read_guards(&r, wk_json_optional(program, "guards_code", json_type_array));
  wk_number_handles(r.graph);
  WK_PUSH(r.job, r.imports->methods, r.exported);
}

void wk_import_pt2(wk_imports *imports, const char *path, const wk_mapping *file, const char *name) {
  wk_job *job = imports->job;
  wk_pt2 r = {.imports = imports, .job = job, .sym = imports->sym, .archive = wk_archive_open(job, path, file)};
  r.root = folder_of(r.archive, "archive_format");
  if (!r.root) wk_stop(job, WICK_BAD_FILE, "%s %s", path, describe_other_zip(r.archive));
  const wk_entry *order = entry_at(&r, "@", "byteorder");
  if (order && (order->bytes < 6 || memcmp(order->data, "little", 6) != 0)) {
    wk_stop(job, WICK_UNSUPPORTED, "%s was saved on a big-endian machine", path);
  }

  const char *folder = wk_printf(job, "%smodels/", r.root);
  WK_VEC(const char *) models = {0};
  for (size_t i = 0; i < r.archive->names.count; i++) {
    const char *entry = r.archive->names.at[i];
    if (strncmp(entry, folder, strlen(folder)) != 0 || !ends_with(entry, ".json")) continue;
    entry += strlen(folder);
    if (entry[0] != '.') WK_PUSH(job, models, wk_duplicate(job, entry, strlen(entry) - strlen(".json")));
  }
  if (!models.count) {
    wk_stop(job, WICK_BAD_FILE,
            "%s holds no exported graph: torch.export.save failed part-way, or it is an AOTInductor package",
            path);
  }
  for (size_t i = 0; i < models.count; i++) {
    import_model(r, models.at[i],
                 models.count == 1 || strcmp(models.at[i], "model") == 0 ? name : models.at[i]);
  }
}
