/* The module's functions. gbrun/_engine.pyi describes them. */
#include "bindings/python/engine.h"

#include <pthread.h>

enum { MOST_SIDES = 16 };
static const char device_kind[] = "gbrun.device", result_kind[] = "gbrun.result",
                  baseline_kind[] = "gbrun.baseline";

/* An exception from a callback stands. `others` goes with a wrong answer, or is NULL. */
static PyObject *raise_with(const gbrun_error *err, PyObject *others) {
  static const char *const kinds[] = {[GBRUN_WRONG] = "WrongAnswer",
                                      [GBRUN_UNPROVED] = "Unproved",
                                      [GBRUN_IDLE] = "NoGpuWork",
                                      [GBRUN_STOPPED] = NULL};
  if (PyErr_Occurred()) return NULL;
  PyObject *errors = PyImport_ImportModule("gbrun._errors"),
           *kind = errors ? PyObject_GetAttrString(errors, kinds[err->status] ? kinds[err->status]
                                                                              : "Error")
                          : NULL,
           *text = kind ? gb_py_text(err->message) : NULL;
  PyObject *raised = text ? PyObject_CallFunctionObjArgs(kind, text, NULL) : NULL;
  if (raised && (!others || PyObject_SetAttrString(raised, "_others", others) == 0))
    PyErr_SetObject(kind, raised);
  Py_XDECREF(raised);
  Py_XDECREF(text);
  Py_XDECREF(kind);
  Py_XDECREF(errors);
  return NULL;
}

static PyObject *raise_error(const gbrun_error *err) { return raise_with(err, NULL); }

uintptr_t gb_py_forks;
static void count_fork(void) { gb_py_forks++; }

/* A forked child leaves its parent's devices alone. */
static void close_device(PyObject *capsule) {
  if ((uintptr_t)PyCapsule_GetContext(capsule) == gb_py_forks)
    gbrun_close(PyCapsule_GetPointer(capsule, device_kind));
}
static void free_result(PyObject *capsule) {
  gbrun_free(PyCapsule_GetPointer(capsule, result_kind));
}

static PyObject *open_device(PyObject *module, PyObject *args) {
  const char *name;
  gbrun_error err;
  if (!PyArg_ParseTuple(args, "s", &name)) return NULL;
  gbrun_device *device = gbrun_open(name, &err);
  PyObject *capsule = device ? PyCapsule_New(device, device_kind, close_device) : raise_error(&err);
  if (capsule)
    PyCapsule_SetContext(capsule, (void *)gb_py_forks); // NOLINT(performance-no-int-to-ptr)
  return capsule;
}

static PyObject *current_gpu(PyObject *module, PyObject *unused) {
  return PyLong_FromLong(gbrun_current_gpu());
}

static PyObject *setting_names(PyObject *module, PyObject *unused) {
  size_t count = 0;
  while (gbrun_setting_name(count)) count++;
  PyObject *names = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; names && i < count; i++)
    PyTuple_SetItem(names, (Py_ssize_t)i, gb_py_text(gbrun_setting_name(i)));
  return names;
}

static PyObject *run_sides(gbrun_device *device, const gbrun_function *functions, size_t count,
                           const gbrun_options *options, gb_py_call *shared) {
  gbrun_error err;
  gbrun_result *result = NULL;
  shared->thread = PyEval_SaveThread();
  bool ok = options ? (result = gbrun_contrast(device, functions, count, options, &err)) != NULL
                    : gbrun_prove(device, functions, &err);
  PyEval_RestoreThread(shared->thread);
  if (ok && !PyErr_Occurred())
    return result ? PyCapsule_New(result, result_kind, free_result) : Py_NewRef(Py_None);
  gbrun_free(result);
  PyObject *others = options && *options->others
                         ? PyCapsule_New(*options->others, result_kind, free_result)
                         : NULL;
  raise_with(&err, others);
  Py_XDECREF(others);
  return NULL;
}

static PyObject *run(PyObject *module, PyObject *args) {
  PyObject *capsule, *tuples, *settings, *answer = NULL;
  gb_py_call shared = {.forks = gb_py_forks};
  unsigned long long stream;
  int profiler;
  if (!PyArg_ParseTuple(args, "OKiO!OO", &capsule, &stream, &profiler, &PyTuple_Type, &tuples,
                        &settings, &shared.stop))
    return NULL;
  gbrun_device *device = PyCapsule_GetPointer(capsule, device_kind);
  size_t count = (size_t)PyTuple_Size(tuples);
  if (!device) return NULL;
  if (count < 1 || count > MOST_SIDES)
    return PyErr_Format(PyExc_ValueError, "a contrast has 2 to %d sides", MOST_SIDES);
  gb_py_side sides[MOST_SIDES] = {0};
  gbrun_function functions[MOST_SIDES] = {0};
  const char **texts = settings == Py_None ? NULL : gb_py_read_texts(settings);
  gbrun_result *others = NULL;
  gbrun_options options = {texts, shared.stop == Py_None ? NULL : gb_py_ask_rule, &shared, &others};
  for (size_t i = 0; i < count && !PyErr_Occurred(); i++) {
    sides[i].shared = &shared;
    gb_py_read_side(PyTuple_GetItem(tuples, (Py_ssize_t)i), &sides[i], &functions[i]);
  }
  gbrun_set_stream(device, (void *)(uintptr_t)stream); // NOLINT(performance-no-int-to-ptr)
  gbrun_set_profiler(device, (gbrun_profiler)profiler);
  if (!PyErr_Occurred())
    answer = run_sides(device, functions, count, texts ? &options : NULL, &shared);
  for (size_t i = 0; i < count; i++) gb_py_free_side(&sides[i]);
  free(texts);
  return answer;
}

static PyObject *summaries(PyObject *module, PyObject *capsule) {
  const gbrun_result *result = PyCapsule_GetPointer(capsule, result_kind);
  PyObject *list = result ? PyList_New(0) : NULL;
  const gbrun_summary *summary;
  for (size_t i = 0; list && (summary = gbrun_summary_at(result, i)); i++) {
    PyObject *fields = gb_py_summary(summary);
    if (!fields || PyList_Append(list, fields) < 0) Py_CLEAR(list);
    Py_XDECREF(fields);
  }
  return list;
}

static PyObject *quantile(PyObject *module, PyObject *args) {
  PyObject *capsule;
  double fraction;
  if (!PyArg_ParseTuple(args, "Od", &capsule, &fraction)) return NULL;
  const gbrun_result *result = PyCapsule_GetPointer(capsule, result_kind);
  if (!result) return NULL;
  double seconds = gbrun_quantile(gbrun_summary_at(result, 0), fraction);
  return isnan(seconds) ? PyErr_Format(PyExc_ValueError, "a quantile is from 0 to 1")
                        : PyFloat_FromDouble(seconds);
}

static PyObject *shown(PyObject *capsule, const char *(*show)(gbrun_result *, gbrun_error *)) {
  gbrun_result *result = PyCapsule_GetPointer(capsule, result_kind);
  gbrun_error err;
  if (!result) return NULL;
  const char *text = show(result, &err);
  return text ? gb_py_text(text) : raise_error(&err);
}
static PyObject *table(PyObject *module, PyObject *capsule) { return shown(capsule, gbrun_table); }
static PyObject *html(PyObject *module, PyObject *capsule) { return shown(capsule, gbrun_html); }

/* From (script, bench, id, params, results, status, message). The caller frees the two lists. */
static bool read_case(PyObject *tuple, gbrun_case *c) {
  PyObject *params, *results;
  int status;
  if (!PyArg_ParseTuple(tuple, "sssOO!is", &c->script, &c->bench, &c->id, &params, &PyTuple_Type,
                        &results, &status, &c->message) ||
      !(c->params = gb_py_read_texts(params)))
    return false;
  c->status = (gbrun_status)status;
  c->result_count = (size_t)PyTuple_Size(results);
  const gbrun_result **list = calloc(c->result_count + 1, sizeof(void *));
  if (!(c->results = list)) return PyErr_NoMemory();
  for (size_t i = 0; i < c->result_count; i++)
    if (!(list[i] = PyCapsule_GetPointer(PyTuple_GetItem(results, (Py_ssize_t)i), result_kind)))
      return false;
  return true;
}

static PyObject *require_writable(PyObject *module, PyObject *args) {
  PyObject *path;
  gbrun_error err;
  if (!PyArg_ParseTuple(args, "O&", PyUnicode_FSConverter, &path)) return NULL;
  bool ok = gbrun_can_write(PyBytes_AsString(path), &err);
  Py_DECREF(path);
  return ok ? Py_NewRef(Py_None) : raise_error(&err);
}

static PyObject *pack(PyObject *module, PyObject *tuple) {
  gbrun_case c = {0};
  char *text = read_case(tuple, &c) ? gbrun_pack(&c) : NULL;
  PyObject *packed = text ? gb_py_text(text) : NULL;
  free(text);
  free((void *)c.params);
  free((void *)c.results);
  return packed;
}

/* They borrow from the tuple of packed cases. The caller frees the list. */
static gbrun_case *cases_of(PyObject *tuple, size_t *count) {
  const char **texts = gb_py_read_texts(tuple);
  *count = texts ? (size_t)PyTuple_Size(tuple) : 0;
  gbrun_case *cases = texts ? calloc(*count + 1, sizeof *cases) : NULL;
  if (texts && !cases) PyErr_NoMemory();
  for (size_t i = 0; cases && i < *count; i++) cases[i].packed = texts[i];
  free(texts);
  return cases;
}

static PyObject *write_file(PyObject *module, PyObject *args) {
  PyObject *packed;
  const char *path;
  size_t count;
  gbrun_error err;
  if (!PyArg_ParseTuple(args, "yO", &path, &packed)) return NULL;
  gbrun_case *cases = cases_of(packed, &count);
  if (!cases) return NULL;
  bool ok = gbrun_write(path, cases, count, &err);
  free(cases);
  return ok ? Py_NewRef(Py_None) : raise_error(&err);
}

static void close_baseline(PyObject *capsule) {
  gbrun_baseline_close(PyCapsule_GetPointer(capsule, baseline_kind));
}

static PyObject *open_baseline(PyObject *module, PyObject *args) {
  const char *path;
  double tolerance;
  gbrun_error err;
  if (!PyArg_ParseTuple(args, "yd", &path, &tolerance)) return NULL;
  gbrun_baseline *baseline = gbrun_baseline_open(path, tolerance, &err);
  return baseline ? PyCapsule_New(baseline, baseline_kind, close_baseline) : raise_error(&err);
}

static PyObject *compare(PyObject *module, PyObject *args) {
  PyObject *capsule, *packed;
  const char *path;
  size_t count;
  bool passed;
  gbrun_error err;
  if (!PyArg_ParseTuple(args, "OyO", &capsule, &path, &packed)) return NULL;
  gbrun_baseline *baseline = PyCapsule_GetPointer(capsule, baseline_kind);
  gbrun_case *cases = baseline ? cases_of(packed, &count) : NULL;
  if (!cases) return NULL;
  const char *report = gbrun_compare(baseline, cases, count, *path ? path : NULL, &passed, &err);
  free(cases);
  return report ? Py_BuildValue("NN", PyBool_FromLong(passed), gb_py_text(report))
                : raise_error(&err);
}

static PyObject *search(PyObject *module, PyObject *args) {
  Py_ssize_t budget, most;
  PyObject *costs, *packed;
  if (!PyArg_ParseTuple(args, "SO!nn", &packed, &PyTuple_Type, &costs, &budget, &most)) return NULL;
  const double *values = (const double *)PyBytes_AsString(packed);
  size_t count = (size_t)PyTuple_Size(costs),
         parameters = count ? (size_t)PyBytes_Size(packed) / sizeof(double) / count : 0;
  gbrun_candidate *candidates = calloc(count + 1, sizeof *candidates);
  size_t *next = calloc((size_t)most + 1, sizeof *next);
  if (!candidates || !next) PyErr_NoMemory();
  for (size_t i = 0; candidates && i < count && !PyErr_Occurred(); i++) {
    PyObject *cost = PyTuple_GetItem(costs, (Py_ssize_t)i);
    candidates[i] = (gbrun_candidate){values + i * parameters, cost != Py_None,
                                      cost == Py_None ? 0 : PyFloat_AsDouble(cost)};
  }
  PyObject *chosen = NULL;
  if (!PyErr_Occurred()) {
    size_t found = gbrun_search(candidates, count, parameters, (size_t)budget, next, (size_t)most);
    chosen = PyBytes_FromStringAndSize((const char *)next, (Py_ssize_t)(found * sizeof *next));
  }
  free(candidates);
  free(next);
  return chosen;
}

PyMODINIT_FUNC PyInit__engine(void) {
  static PyMethodDef functions[] = {{"open", open_device, METH_VARARGS},
                                    {"current_gpu", current_gpu, METH_NOARGS},
                                    {"setting_names", setting_names, METH_NOARGS},
                                    {"run", run, METH_VARARGS},
                                    {"summaries", summaries, METH_O},
                                    {"quantile", quantile, METH_VARARGS},
                                    {"table", table, METH_O},
                                    {"html", html, METH_O},
                                    {"pack", pack, METH_O},
                                    {"write", write_file, METH_VARARGS},
                                    {"open_baseline", open_baseline, METH_VARARGS},
                                    {"compare", compare, METH_VARARGS},
                                    {"require_writable", require_writable, METH_VARARGS},
                                    {"search", search, METH_VARARGS},
                                    {NULL}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gbrun._engine", NULL, 0, functions};
  pthread_atfork(NULL, NULL, count_fork);
  PyObject *module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "version", gbrun_version()) < 0)
    Py_CLEAR(module);
  return module;
}
