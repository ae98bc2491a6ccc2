// What the files of wick._native share. Each of its functions runs as a job: a failure, Wick's or Python's,
// unwinds to module.c, which drops every reference that the job owns and raises.
#pragma once

#define Py_LIMITED_API 0x030A0000 // one wheel serves Python 3.10 and all later ones
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "inspect/inputs.h"
#include "inspect/timing.h"

// Returns a reference that it only borrows or that the job owns. wick/_native.pyi describes each.
typedef PyObject *wk_py_function(wk_job *job, PyObject *args);
wk_py_function wk_py_compile, wk_py_open_program, wk_py_program_files, wk_py_open_model, wk_py_describe,
    wk_py_run, wk_py_reset, wk_py_get_state, wk_py_set_state, wk_py_options, wk_py_kernels, wk_py_dtypes,
    wk_py_inspect, wk_py_explain, wk_py_profile, wk_py_diff, wk_py_open_conversation, wk_py_generate,
    wk_py_reset_conversation;

// ---- bridge.c ----

extern PyObject *wk_py_hooks; // the module wick._hooks

// Stops the job, with Python's exception standing, unless `ok`.
void wk_py_check(wk_job *job, bool ok);
// Gives the job a new reference, or stops it if the call that should have made one failed.
PyObject *wk_py_own(wk_job *job, PyObject *made);
#define wk_py_build(job, ...) wk_py_own(job, Py_BuildValue(__VA_ARGS__))
#define wk_py_parse(job, ...) wk_py_check(job, PyArg_ParseTuple(__VA_ARGS__))
#define wk_py_call_hook(job, ...) wk_py_own(job, PyObject_CallMethod(wk_py_hooks, __VA_ARGS__))
void wk_py_append(wk_job *job, PyObject *list, PyObject *item);
PyObject *wk_py_str(wk_job *job, const char *text); // with U+FFFD for what is not UTF-8
const char *wk_py_text(wk_job *job, PyObject *text); // of a str or bytes; NULL for None
// Zeroed memory that a capsule owns. `close` must free it.
void *wk_py_new_capsule(wk_job *job, const char *name, size_t bytes, PyCapsule_Destructor close,
                        PyObject **capsule);
void *wk_py_in_capsule(wk_job *job, PyObject *capsule, const char *name);

// Runs `work` without the GIL.
void wk_py_without_gil(wk_job *job, void (*work)(wk_job *job, void *user), void *user);
// Callbacks for such work. The first lets Python handle its signals, and is true once an exception stands.
bool wk_py_is_interrupted(void *unused);
void wk_py_warn(void *unused, const char *note);
// Drops what a callback's call of Python returned. If that raised instead, the work stops at its next chance.
void wk_py_end_callback(PyObject *result);

// ---- values.c ----

void wk_py_import_numpy(wk_job *job);
// None, a number or a str. False for anything else.
bool wk_py_read_scalar(wk_job *job, PyObject *object, wick_value *value);
// A tuple with a value for each input. Arrays are viewed where they are, and the model may write to them.
wk_invocation wk_py_view_inputs(wk_job *job, wick_method *method, PyObject *values);
// Fills `to` with copies of what `bind` gives for the method's description.
void wk_py_ask_for_inputs(wk_job *job, const wick_method *method, PyObject *bind, wk_input_copies *copies,
                          wick_value *to);
PyObject *wk_py_value(wk_job *job, wick_value value); // a tensor is copied to a new array

// ---- description.c ----

PyObject *wk_py_description(wk_job *job, const wick_method *method);

// ---- program.c and options.c ----

const wick_program *wk_py_program(wk_job *job, PyObject *capsule);
// Sets a list of (backend, key, value).
void wk_py_set_options(wk_job *job, wick_registry *registry, PyObject *options);

// ---- turns.c: threads use a model one at a time, and none can keep another waiting for ever ----

typedef struct {
  PyThread_type_lock gate, turn; // whoever waits for the second holds the first
  unsigned long holder; // a thread, or 0
  unsigned forks; // wk_fork_count when the locks were made
} wk_py_turns;

bool wk_py_turns_are_stale(const wk_py_turns *turns); // zeroed, or from before a fork
void wk_py_renew_turns(wk_job *job, wk_py_turns *turns);
void wk_py_take_turn(wk_job *job, wk_py_turns *turns); // until the job ends
void wk_py_free_turns(wk_py_turns *turns);

// ---- model.c ----

typedef struct {
  PyObject *program_capsule;
  const wick_program *program;
  wick_registry *registry;
  wick_method_options options; // of every method that is opened for it

  wk_py_turns turns; // guard the rest
  bool has_lost_state;
  size_t method_count;
  wick_method *state_owner; // the first of those that share their state
  wick_method *methods[]; // in the order of wk_py_method_name; NULL until each is used
} wk_py_model;

const char *wk_py_method_name(const wick_program *program, size_t index); // NULL past the last
wk_py_model *wk_py_model_in(wk_job *job, PyObject *capsule);
wk_py_model *wk_py_take_model(wk_job *job, PyObject *capsule); // for this thread, until the job ends
wick_method *wk_py_method(wk_job *job, wk_py_model *taken, Py_ssize_t index);
wick_method *wk_py_fresh_method(wk_job *job, const wk_py_model *model, const char *name); // ends with the job

// ---- state.c ----

bool wk_py_has_state(wk_job *job, const wk_py_model *model);
void wk_py_require_state(wk_job *job, const wk_py_model *model); // that it is whole
