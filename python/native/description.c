// What a method takes and gives, as the dictionary `Description` of wick/_native.pyi.
#include "base/records.h"
#include "native/binding.h"
#include "runtime/method.h"

static PyObject *sizes_of(wk_job *job, const int64_t *sizes, int count) {
  PyObject *list = wk_py_own(job, PyList_New(0));
  for (int d = 0; d < count; d++) wk_py_append(job, list, wk_py_own(job, PyLong_FromLongLong(sizes[d])));
  return wk_py_own(job, PyList_AsTuple(list));
}

static PyObject *describe_port(wk_job *job, const wk_method_port *port) {
  static const char *const kinds[] = {
      [WICK_KIND_TENSOR] = "tensor", [WICK_KIND_NONE] = "none", [WICK_KIND_INT] = "int",
      [WICK_KIND_FLOAT] = "float",   [WICK_KIND_BOOL] = "bool", [WICK_KIND_STRING] = "str"};
  const wick_value *value = &port->port.value;
  PyObject *name = wk_py_str(job, port->port.name);
  if (value->kind != WICK_KIND_TENSOR)
    return wk_py_build(job, "(OsOO)", name, kinds[value->kind], Py_None, Py_None);
  return wk_py_build(job, "(OssO)", name, kinds[value->kind], wk_dtype_name(value->tensor.dtype),
                     sizes_of(job, value->tensor.sizes, value->tensor.rank));
}

static PyObject *describe_ports(wk_job *job, const wk_method_port *ports, uint32_t count) {
  PyObject *list = wk_py_own(job, PyList_New(0));
  for (uint32_t i = 0; i < count; i++) wk_py_append(job, list, describe_port(job, &ports[i]));
  return list;
}

static PyObject *written_inputs(wk_job *job, const wick_method *method) {
  int64_t *places = WK_ARRAY(job, int64_t, method->written_count);
  for (uint32_t i = 0; i < method->written_count; i++) places[i] = method->written_inputs[i].input;
  return sizes_of(job, places, (int)method->written_count);
}

static PyObject *texts_of(wk_job *job, wk_vector texts) {
  PyObject *list = wk_py_own(job, PyList_New(0));
  for (size_t i = 0; i < texts.count; i++) wk_py_append(job, list, wk_py_str(job, wk_string_at(texts, i)));
  return list;
}

PyObject *wk_py_description(wk_job *job, const wick_method *method) {
  wk_flat plan_flat, meta_flat;
  wk_table containers = wk_flat_table(wk_method_plan(method, &plan_flat), WK_PTE_PLAN_CONTAINERS);
  wk_table meta = wk_method_record(method, method->program->meta, WK_META_METHODS, &meta_flat);
  // clang-format off
  PyObject *description = wk_py_build(job, "{sO sO sO sO sO sO sO}",
      "inputs", describe_ports(job, method->inputs, method->input_count),
      "outputs", describe_ports(job, method->outputs, method->output_count),
      "written", written_inputs(job, method),
      "in_spec", wk_py_str(job, wk_flat_string(containers, WK_PTE_CONTAINERS_INPUTS)),
      "out_spec", wk_py_str(job, wk_flat_string(containers, WK_PTE_CONTAINERS_OUTPUTS)),
      "argument_names", texts_of(job, wk_flat_tables(meta, WK_METHOD_ARGUMENT_NAMES)),
      "tuple_fields", wk_py_str(job, wk_flat_string(meta, WK_METHOD_TUPLE_FIELDS)));
  // clang-format on
  if (plan_flat.damaged || meta_flat.damaged) wk_stop(job, WICK_BAD_FILE, "the file's tables are damaged");
  return description;
}
