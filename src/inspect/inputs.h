// Makes what a user gives into a method's inputs, for the command and the Python binding alike.
#pragma once

#include "base/tensor.h"
#include "graph/job.h"

// A value that lives as long as the job, of elements that stay where they are.
wick_value wk_tensor_value(wk_job *job, const wk_tensor *tensor);

// `given` in the form that `port` takes: a tensor in another dtype of its category, a number as a tensor of one
// element, or a 0-d tensor as a number. What cannot be made to fit stays as it is, so that the runtime's one
// check says what was expected and what came. `*note` is NULL, or what to tell the user of `origin`.
wick_value wk_fit_input(wk_job *job, const char *origin, wick_value given, const wick_port *port,
                        const char **note);

// The memory of some copies of inputs.
typedef struct {
  wk_job *job;
  WK_VEC(void *) blocks;
} wk_input_copies;

// Makes `to` dense copies of `from`, in place of the copies that were made before.
void wk_copy_inputs(wk_input_copies *copies, wick_value *to, const wick_value *from, size_t count);
