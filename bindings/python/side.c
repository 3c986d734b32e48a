/* A Python function as one that the engine can call. An exception stays set, and stops the engine.
 */
#include "bindings/python/engine.h"

static void take_gil(gb_py_call *shared) { PyEval_RestoreThread(shared->thread); }

/* The child of a fork in a callback cannot go on with its parent's measurement. It ends as a
 * program does: printing a SystemExit is what exits. */
static void end_forked_child(void) {
  int code = PyErr_Occurred() ? EXIT_FAILURE : EXIT_SUCCESS;
  if (code) PyErr_Print();
  Py_Exit(code);
}

static bool give_gil(gb_py_call *shared) {
  if (shared->forks != gb_py_forks) end_forked_child();
  bool ok = !PyErr_Occurred();
  shared->thread = PyEval_SaveThread();
  return ok;
}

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

static void *array_for(PyObject *tuple, size_t size, size_t *count) {
  Py_ssize_t length = PyTuple_Size(tuple);
  if (length < 0) return NULL;
  void *array = calloc((size_t)length + 1, size);
  *count = (size_t)length;
  return array ? array : PyErr_NoMemory();
}

static bool read_tensors(PyObject *tuple, gbrun_tensor **tensors, size_t *count) {
  free(*tensors);
  *tensors = array_for(tuple, sizeof **tensors, count);
  for (size_t i = 0; *tensors && i < *count; i++)
    if (!read_tensor(PyTuple_GetItem(tuple, (Py_ssize_t)i), &(*tensors)[i])) return false;
  return *tensors;
}

/* The exception stays set. */
static void describe_exception(gbrun_error *err) {
  PyObject *kind, *value, *traceback;
  PyErr_Fetch(&kind, &value, &traceback);
  PyObject *text = value ? PyObject_Str(value) : NULL;
  const char *words = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
  snprintf(err->message, sizeof err->message, "%s", words ? words : "");
  Py_XDECREF(text);
  PyErr_Restore(kind, value, traceback);
}

/* The last result goes first, so that its memory can serve the next. */
static bool call(void *context, gbrun_error *err) {
  gb_py_side *side = context;
  take_gil(side->shared);
  Py_CLEAR(side->described);
  Py_CLEAR(side->returned);
  if (PyErr_CheckSignals() == 0) side->returned = PyObject_CallNoArgs(side->call);
  if (side->after_first_call && side->returned)
    Py_XDECREF(PyObject_CallNoArgs(side->after_first_call));
  side->after_first_call = NULL;
  if (side->describe == Py_None) Py_CLEAR(side->returned);
  if (PyErr_Occurred()) describe_exception(err);
  return give_gil(side->shared);
}

static void forget(void *context) {
  gb_py_side *side = context;
  take_gil(side->shared);
  Py_CLEAR(side->described);
  Py_CLEAR(side->returned);
  give_gil(side->shared);
}

/* Ctrl-C is no Exception, and still ends the work. */
static bool recover(void *context) {
  gb_py_side *side = context;
  take_gil(side->shared);
  if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
  return give_gil(side->shared);
}

/* It is also asked after a call has raised an exception. */
static bool has_moved(void *context, size_t index) {
  gb_py_side *side = context;
  PyObject *kind, *value, *traceback;
  take_gil(side->shared);
  PyErr_Fetch(&kind, &value, &traceback);
  PyObject *answer = PyObject_CallFunction(side->has_moved, "n", (Py_ssize_t)index);
  bool moved = answer != Py_False;
  Py_XDECREF(answer);
  if (kind) PyErr_Restore(kind, value, traceback);
  give_gil(side->shared);
  return moved;
}

static int64_t watch_memory(void *context, bool begins) {
  gb_py_side *side = context;
  take_gil(side->shared);
  PyObject *peak = PyErr_Occurred() ? NULL : PyObject_CallFunction(side->watch_memory, "i", begins);
  int64_t bytes = peak ? PyLong_AsLongLong(peak) : 0;
  Py_XDECREF(peak);
  return give_gil(side->shared) ? bytes : 0;
}

static bool setup(void *context, gbrun_error *err) {
  gb_py_side *side = context;
  take_gil(side->shared);
  Py_XDECREF(PyObject_CallNoArgs(side->setup));
  return give_gil(side->shared);
}

/* It returns None, or what is wrong. */
static bool judge(void *context, gbrun_error *err) {
  gb_py_side *side = context;
  take_gil(side->shared);
  PyObject *complaint = PyObject_CallNoArgs(side->judge);
  const char *text =
      complaint && complaint != Py_None ? PyUnicode_AsUTF8AndSize(complaint, NULL) : NULL;
  if (text) {
    err->status = GBRUN_WRONG;
    snprintf(err->message, sizeof err->message, "%s", text);
  }
  Py_XDECREF(complaint);
  return give_gil(side->shared) && !text;
}

static bool results(void *context, const gbrun_tensor **tensors, size_t *count, gbrun_error *err) {
  gb_py_side *side = context;
  take_gil(side->shared);
  if (!side->described && !PyErr_Occurred()) {
    side->described = PyObject_CallFunctionObjArgs(side->describe, side->returned, NULL);
    if (side->described) read_tensors(side->described, &side->results, &side->result_count);
  }
  *tensors = side->results;
  *count = side->result_count;
  return give_gil(side->shared);
}

bool gb_py_ask_rule(void *shared, const gbrun_summary *so_far, bool *enough, gbrun_error *err) {
  const gb_py_call *own = shared;
  take_gil(shared);
  PyObject *answer = PyObject_CallFunction(own->stop, "(N)", gb_py_summary(so_far));
  *enough = answer && PyObject_IsTrue(answer) > 0;
  Py_XDECREF(answer);
  return give_gil(shared);
}

static const double *read_bound(PyObject *value, double *bound) {
  if (value == Py_None) return NULL;
  *bound = PyFloat_AsDouble(value);
  return bound;
}

/* From (out, ref, scale, as_good_as, rtol, atol, unordered, dtype). With no `out`, it is returned.
 */
static bool read_check(PyObject *tuple, gbrun_check *check, double *bounds) {
  PyObject *rtol, *atol;
  const char *dtype;
  int unordered;
  if (!PyArg_ParseTuple(tuple, "O&O&O&O&OOpz", read_tensor, &check->out, read_tensor, &check->ref,
                        read_tensor, &check->scale, read_tensor, &check->as_good_as, &rtol, &atol,
                        &unordered, &dtype))
    return false;
  check->returned = !check->out.dtype;
  if (check->returned) check->out.dtype = dtype;
  check->unordered = unordered;
  check->rtol = read_bound(rtol, &bounds[0]);
  check->atol = read_bound(atol, &bounds[1]);
  return !PyErr_Occurred();
}

bool gb_py_read_side(PyObject *tuple, gb_py_side *side, gbrun_function *function) {
  PyObject *checks, *restore, *inputs, *caches;
  int sync, has_other_inputs;
  if (!PyArg_ParseTuple(tuple, "sOOOOOOdddpOOOOpO", &function->name, &side->call, &side->setup,
                        &side->judge, &side->describe, &checks, &restore, &function->flops,
                        &function->bytes, &function->items, &sync, &side->after_first_call, &inputs,
                        &caches, &side->has_moved, &has_other_inputs, &side->watch_memory) ||
      !read_tensors(inputs, &side->inputs, &function->input_count) ||
      !read_tensors(caches, &side->caches, &function->cache_count) ||
      !read_tensors(restore, &side->restore, &function->restore_count) ||
      !(side->checks = array_for(checks, sizeof *side->checks, &function->check_count)) ||
      !(side->bounds = array_for(checks, sizeof *side->bounds, &function->check_count)))
    return false;
  function->context = side;
  function->call = call;
  function->setup = side->setup == Py_None ? NULL : setup;
  function->judge = side->judge == Py_None ? NULL : judge;
  function->results = results;
  function->forget = forget;
  function->checks = side->checks;
  function->restore = side->restore;
  function->inputs = side->inputs;
  function->caches = side->caches;
  function->recover = recover;
  function->has_moved = has_moved;
  function->watch_memory = watch_memory;
  function->has_other_inputs = has_other_inputs;
  function->sync = sync;
  for (size_t i = 0; i < function->check_count; i++)
    if (!read_check(PyTuple_GetItem(checks, (Py_ssize_t)i), &side->checks[i], side->bounds[i]))
      return false;
  return true;
}

void gb_py_free_side(gb_py_side *side) {
  Py_XDECREF(side->described);
  Py_XDECREF(side->returned);
  free(side->checks);
  free(side->bounds);
  free(side->restore);
  free(side->inputs);
  free(side->caches);
  free(side->results);
}
