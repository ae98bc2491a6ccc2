// Running another program, and the folder for the files that it reads and writes.
#pragma once

#include "base/error.h"

// Makes an empty folder under $TMPDIR, or /tmp, that only this user may enter. `*path` is absolute.
wick_status wk_temporary_folder(char **path, wick_error *err);
// Removes such a folder with all that is in it, and frees `path`. Does nothing to NULL.
void wk_remove_temporary_folder(char *path);

// Runs `words[0]`, found on PATH, with no shell, and waits for it. `words` ends in NULL. The program reads
// nothing, and all that it prints goes to the file `log`.
// WICK_NOT_FOUND means that there is no such program. If it exits with anything but 0, or is killed, the status
// is WICK_RUN_FAILED and the message ends with the last lines that it printed.
// `is_cancelled` may be NULL. It is asked whenever a signal is caught, and if it says so the program is killed.
wick_status wk_run_program(const char *const *words, const char *log, bool (*is_cancelled)(void *user),
                           void *user, wick_error *err);
