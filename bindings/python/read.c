/* The package's tuples as the engine's structs. */
#include "bindings/python/engine.h"

static void read_sizes(PyObject *tuple, int64_t *sizes) {
  for (Py_ssize_t d = 0; d < PyTuple_Size(tuple) && d < GBRUN_MAX_RANK; d++)
    sizes[d] = PyLong_AsLongLong(PyTuple_GetItem(tuple, d));
}

/* From None, or (address, dtype, shape, strides, gpu, owner, name). */
static int read_tensor(PyObject *tuple, void *into) {
  gbrun_tensor *tensor = into;
  PyObject *shape, *strides, *owner;
  unsigned long long address;
  int gpu;
  if (tuple == Py_None) return true;
  if (!PyArg_ParseTuple(tuple, "KsO!O!iOz", &address, &tensor->dtype, &PyTuple_Type, &shape,
                        &PyTuple_Type, &strides, &gpu, &owner, &tensor->name))
    return false;
  tensor->data = (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
  tensor->rank = (int)PyTuple_Size(shape);
  tensor->on_host = gpu < 0;
  read_sizes(shape, tensor->shape);
  read_sizes(strides, tensor->strides);
  return !PyErr_Occurred();
}

bool gb_py_read_tensor(PyObject *tuple, gbrun_tensor *tensor) { return read_tensor(tuple, tensor); }

static void *array_for(PyObject *tuple, size_t size, size_t *count) {
  Py_ssize_t length = PyTuple_Size(tuple);
  if (length < 0) return NULL;
  void *array = calloc((size_t)length + 1, size);
  *count = (size_t)length;
  return array ? array : PyErr_NoMemory();
}

bool gb_py_read_tensors(PyObject *tuple, gbrun_tensor **tensors, size_t *count) {
  free(*tensors);
  *tensors = array_for(tuple, sizeof **tensors, count);
  for (size_t i = 0; *tensors && i < *count; i++)
    if (!read_tensor(PyTuple_GetItem(tuple, (Py_ssize_t)i), &(*tensors)[i])) return false;
  return *tensors;
}

static const double *read_bound(PyObject *value, double *bound) {
  if (value == Py_None) return NULL;
  *bound = PyFloat_AsDouble(value);
  return bound;
}

/* From (out, ref, scale, as_good_as, rtol, atol, unordered, dtype, name, test, roundings). With no
 * `out`, it is returned. */
static bool read_check(PyObject *tuple, gbrun_check *check, struct gb_py_check *part) {
  PyObject *rtol, *atol;
  const char *dtype, *name;
  int unordered;
  if (!PyArg_ParseTuple(tuple, "O&O&O&O&OOpzzOi", read_tensor, &check->out, read_tensor,
                        &check->ref, read_tensor, &check->scale, read_tensor, &check->as_good_as,
                        &rtol, &atol, &unordered, &dtype, &name, &part->test, &check->roundings))
    return false;
  check->returned = !check->out.dtype;
  if (check->returned) check->out = (gbrun_tensor){.dtype = dtype, .name = name};
  check->unordered = unordered;
  check->rtol = read_bound(rtol, &part->rtol);
  check->atol = read_bound(atol, &part->atol);
  check->test = part->test == Py_None ? NULL : gb_py_run_test;
  check->test_context = part;
  return !PyErr_Occurred();
}

bool gb_py_read_checks(PyObject *tuple, gb_py_call *shared, gb_py_checks *checks) {
  free(checks->items);
  free(checks->parts);
  checks->items = array_for(tuple, sizeof *checks->items, &checks->count);
  checks->parts = array_for(tuple, sizeof *checks->parts, &checks->count);
  for (size_t i = 0; !PyErr_Occurred() && i < checks->count; i++) {
    checks->parts[i].shared = shared;
    read_check(PyTuple_GetItem(tuple, (Py_ssize_t)i), &checks->items[i], &checks->parts[i]);
  }
  return !PyErr_Occurred();
}

const char **gb_py_read_texts(PyObject *tuple) {
  Py_ssize_t count = PyTuple_Size(tuple);
  if (count < 0) return NULL;
  const char **texts = calloc((size_t)count + 1, sizeof *texts);
  if (!texts) PyErr_NoMemory();
  for (Py_ssize_t i = 0; texts && i < count; i++) {
    if (PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &texts[i])) continue;
    free(texts);
    return NULL;
  }
  return texts;
}
