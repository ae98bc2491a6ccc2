#include "host/program.h"

#include <stdlib.h>

#include "host/bundle.h"
#include "host/checksums.h"
#include "host/file.h"
#include "host/heap.h"

typedef struct {
  wk_mapping pte, ptd;
} mappings;

static void unmap(void *object) {
  mappings *files = object;
  wk_unmap_file(&files->pte);
  wk_unmap_file(&files->ptd);
}

static wick_status open_files(const char *path, const wick_program_options *options, wk_allocator heap,
                              wick_program **program, wick_error *err) {
  mappings *files;
  WK_ALLOCATE(files, 1, &heap, err);
  wk_heap_on_release(heap, unmap, files);
  bool copies = options->load_by_copy;
  WK_TRY((copies ? wk_copy_file : wk_map_file)(path, &files->pte, err));
  if (options->weights_path)
    WK_TRY((copies ? wk_copy_file : wk_map_file)(options->weights_path, &files->ptd, err));
  wk_bytes pte = {files->pte.data, files->pte.bytes}, ptd = {files->ptd.data, files->ptd.bytes};
  if (wk_is_bundle(pte)) WK_TRY(wk_note(err, wk_bundled_program(pte, &pte, err), "in %s", path));
  wick_program *started;
  wk_damage_search *search = copies ? wk_search_copied_file : wk_search_mapped_file;
  wick_status status =
      wk_program_start_checked(pte, search, options->skip_weight_checksums, heap, &started, err);
  if (status == WICK_OK && ptd.data) status = wk_program_add_weights(started, ptd, search, err);
  if (status == WICK_OK) *program = started;
  return wk_note(err, status, "in %s", path);
}

wick_status wick_program_open(const char *path, const wick_program_options *options, wick_program **program,
                              wick_error *error) {
  *program = NULL;
  WK_REQUIRE(error, path, "the program's path is NULL");
  wick_program_options all;
  WK_TRY(wk_copy_sized(&all, sizeof all, options, error));
  wk_allocator heap;
  WK_TRY(wk_heap_new(&heap, error));
  wick_status status = open_files(path, &all, heap, program, error);
  if (status != WICK_OK) wk_release(heap);
  return status;
}

wick_status wk_program_adopt(void *bytes, size_t size, wick_program **program, wick_error *err) {
  *program = NULL;
  wk_allocator heap;
  wick_status status = wk_heap_new(&heap, err);
  if (status != WICK_OK) {
    free(bytes);
    return status;
  }
  wk_heap_on_release(heap, free, bytes);
  status = wk_program_start((wk_bytes){bytes, size}, heap, program, err);
  if (status != WICK_OK) wk_release(heap);
  return status;
}
