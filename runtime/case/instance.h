/* An instance of a case: the case, opened on one set of data. A case can have many, one after
 * another or one inside another's step.
 *
 * A face supplies the case. Its code sets tensors up, and hands each proof or measurement to the
 * instance as a step. The client that runs the instance decides what a step means: run.c proves and
 * times it, fresh_data.c borrows its data, varied_data.c only proves it, and suite/rematch.c only
 * wants the first time. */
#pragma once

#include "runtime/case/data.h"
#include "runtime/case/record.h"
#include "runtime/measure/measure.h"

typedef struct gb_instance gb_instance;

/* What a face implements. */
typedef struct {
  /* Gives the instance its `state`. Nothing that a second instance assigns may reach the first. */
  bool (*open)(gb_instance *instance, gb_error *err);
  /* Runs the case's code, which calls gb_instance_step, and ends when that fails. */
  bool (*run)(gb_instance *instance, gb_error *err);
  /* It is called even if `open` failed. */
  void (*close)(gb_instance *instance);
  bool runs_once; /* so it has no second instance */
} gb_case_ops;

/* A case, as a face supplies it. It owns nothing. */
typedef struct {
  const gb_case_ops *ops;
  void *face;
  const void *which; /* of the face's cases */
  const char *id;
  gb_heap *heap;
  gb_access_log *log;
  gb_progress progress;
} gb_case_source;

/* One proof or measurement. */
typedef struct {
  gb_measurement measurement;
  const char *origin; /* "file:line: ", or "" */
  bool timed;         /* otherwise it is only proved, and has no summaries */
  /* If not NULL, it makes second instances of this step alone, in place of the case's. */
  const gb_case_source *apart;
} gb_step;

typedef bool gb_step_handler(gb_instance *instance, const gb_step *step, gb_summaries *summaries,
                             gb_error *err);

struct gb_instance {
  const gb_case_source *source;
  gb_data data;
  bool nested;      /* it was opened inside a step of another, whose tensors are still alive */
  void *state;      /* the face's */
  gb_record record; /* what the case has said; it is dropped at the close */
  size_t steps;     /* that it has finished */
  gb_step_handler *handler;
  void *client;
  bool stopped, was_wrong;
};

/* A second instance is one on other data than the case's own. */
static inline bool gb_instance_is_second(const gb_instance *instance) {
  return instance && (instance->data.seed || instance->data.kind);
}

/* Close it even after a failure. It must not move while it is open. */
bool gb_instance_open(gb_instance *instance, const gb_case_source *source, gb_data data,
                      gb_error *err);
/* Runs it to its end, or until the handler stops it. */
bool gb_instance_run(gb_instance *instance, gb_step_handler *handler, void *client, gb_error *err);
void gb_instance_close(gb_instance *instance);

/* For the face. */
bool gb_instance_step(gb_instance *instance, const gb_step *step, gb_summaries *summaries,
                      gb_error *err);
/* For a handler that needs no more of the case. It evaluates to false, but the run succeeds. */
bool gb_instance_stop(gb_instance *instance, gb_error *err);
