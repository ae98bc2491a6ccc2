// What the example needs of a board. Files and text go to the host, by semihosting.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void board_print(const char *text);
bool board_read_file(const char *name, void *data, size_t bytes); // false unless it has just that many
bool board_write_file(const char *name, const void *data, size_t bytes);
uint64_t board_nanoseconds(void);
size_t board_stack_used(void); // the most so far
