/* gbrun._engine: libgbrun for the package's Python code, which gives it plain tuples. */
#pragma once

#include <Python.h>

#include <gbrun.h>

/* What the callbacks of one measurement share. The engine runs without the GIL. */
typedef struct {
  PyThreadState *thread;
  PyObject *stop;  /* borrowed */
  uintptr_t forks; /* as gb_py_forks was at the start */
} gb_py_call;

/* It rises in the child of each fork. */
extern uintptr_t gb_py_forks;

/* It borrows from the tuple that describes it, and owns the rest. */
typedef struct {
  gb_py_call *shared;
  PyObject *call, *setup, *judge, *describe, *has_moved, *watch_memory;
  PyObject *returned, *described; /* the last call's value, and what `describe` made of it */
  gbrun_check *checks;
  double (*bounds)[2];
  gbrun_tensor *restore, *inputs, *caches, *results;
  size_t result_count;
  PyObject *after_first_call; /* borrowed, and NULL once it has run */
} gb_py_side;

/* side.c: `side` starts zeroed but for `shared`. Free it even after a failure. */
bool gb_py_read_side(PyObject *tuple, gb_py_side *side, gbrun_function *function);
void gb_py_free_side(gb_py_side *side);
bool gb_py_ask_rule(void *shared, const gbrun_summary *so_far, bool *enough, gbrun_error *err);

/* summary.c: a dict of its fields. */
PyObject *gb_py_summary(const gbrun_summary *summary);
PyObject *gb_py_text(const char *text);
