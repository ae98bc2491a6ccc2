#include "board.h"

#include <string.h>

extern char board_stack_start[], board_stack_end[], board_data_start[], board_data_end[], board_data_source[],
    board_bss_start[], board_bss_end[];
int main(void);
void board_reset(void);

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define TICK_CONTROL REGISTER(0xE000E010)
#define TICK_RELOAD REGISTER(0xE000E014)
#define TICK_VALUE REGISTER(0xE000E018)
enum { TICK_PERIOD = 1 << 24, UNUSED_STACK = 0x5A };

enum { OPEN = 1, CLOSE = 2, PRINT = 4, WRITE = 5, READ = 6, LENGTH = 12, EXIT = 0x20 };
enum { FOR_READING = 1, FOR_WRITING = 5, APPLICATION_EXIT = 0x20026 };

static intptr_t ask_host(uintptr_t operation, const void *arguments) {
  register uintptr_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = arguments;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return (intptr_t)r0;
}

void board_print(const char *text) { ask_host(PRINT, text); }

static bool transfer(const char *name, bool writing, const void *data, size_t bytes) {
  intptr_t file =
      ask_host(OPEN, (uintptr_t[]){(uintptr_t)name, writing ? FOR_WRITING : FOR_READING, strlen(name)});
  if (file < 0) return false;
  bool done = (writing || (size_t)ask_host(LENGTH, &file) == bytes) &&
              ask_host(writing ? WRITE : READ, (uintptr_t[]){(uintptr_t)file, (uintptr_t)data, bytes}) == 0;
  return ask_host(CLOSE, &file) == 0 && done;
}

bool board_read_file(const char *name, void *data, size_t bytes) { return transfer(name, false, data, bytes); }
bool board_write_file(const char *name, const void *data, size_t bytes) {
  return transfer(name, true, data, bytes);
}

static volatile uint32_t periods;
static void count_period(void) { periods++; }

uint64_t board_nanoseconds(void) {
  for (;;) {
    uint32_t whole = periods, left = TICK_VALUE;
    if (left != 0 && whole == periods)
      return ((uint64_t)whole * TICK_PERIOD + (TICK_PERIOD - left)) * 1000 / MEGAHERTZ;
  }
}

size_t board_stack_used(void) {
  const volatile char *deepest = board_stack_start;
  while (*deepest == UNUSED_STACK) deepest++;
  return (size_t)(board_stack_end - deepest);
}

static void finish(int status) { ask_host(EXIT, (uintptr_t[]){APPLICATION_EXIT, (uintptr_t)status}); }

static void fault(void) {
  board_print("the processor faulted\n");
  finish(2);
}

void board_reset(void) {
  COPROCESSOR_ACCESS |= 0xFU << 20; // floating point, and Helium
  __asm__ volatile("dsb\nisb" ::: "memory");
  memcpy(board_data_start, board_data_source, (size_t)(board_data_end - board_data_start));
  memset(board_bss_start, 0, (size_t)(board_bss_end - board_bss_start));
  memset(board_stack_start, UNUSED_STACK,
         (size_t)(board_stack_end - board_stack_start) - 256); // not this frame
  TICK_RELOAD = TICK_PERIOD - 1;
  TICK_CONTROL = 7; // on the processor's clock, with an interrupt
  finish(main());
}

__attribute__((section(".vectors"), used)) static const struct {
  void *stack;
  void (*handlers[15])(void);
} vectors = {board_stack_end, {board_reset, fault, fault, fault, fault, fault, [14] = count_period}};
