// Signals that ask a command to end. One that is caught lets it unwind, and so remove its temporary files.
#include <signal.h>

#include "cli/cli.h"

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t caught;

static void note_signal(int number) { caught = number; }

static void set_handler(int number, void (*handler)(int), int flags) {
  struct sigaction action = {.sa_flags = flags};
  action.sa_handler = handler;
  sigaction(number, &action, NULL);
}

static void replace_handlers(void (*old)(int), void (*handler)(int)) {
  for (size_t i = 0; i < WK_COUNT(endings); i++) {
    struct sigaction present;
    if (sigaction(endings[i], NULL, &present) == 0 && present.sa_handler == old)
      set_handler(endings[i], handler, (int)SA_RESETHAND); // so a second ends the command at once
  }
}

void wk_catch_interrupts(void) { replace_handlers(SIG_DFL, note_signal); }

void wk_stop_catching_interrupts(wk_job *job) {
  replace_handlers(note_signal, SIG_DFL);
  if (caught) wk_stop(job, WICK_CANCELLED, "interrupted");
}

void wk_catch_control_c(bool reading) { set_handler(SIGINT, note_signal, reading ? 0 : SA_RESTART); }
void wk_forget_interrupt(void) { caught = 0; }

bool wk_is_interrupted(void *user) {
  (void)user;
  return caught != 0;
}

void wk_end_by_interrupt(void) {
  if (!caught) return;
  set_handler(caught, SIG_DFL, 0);
  (void)raise(caught);
}
