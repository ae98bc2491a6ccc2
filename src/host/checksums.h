// Checks large files at the speed of memory, on several threads.
#pragma once

#include "runtime/checksums.h"

wk_damage_search wk_search_copied_file;
// Only for a file's read-only mapping: it gives back the pages that a run may never touch.
wk_damage_search wk_search_mapped_file;
