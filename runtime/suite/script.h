/* The one interface through which the runtime reaches scripts. bindings/ implements it. */
#pragma once

#include "runtime/case/record.h"
#include "runtime/compile/compiler.h"
#include "runtime/core/embedded.h"
#include "runtime/core/files.h"
#include "runtime/explain/explain.h"
#include "runtime/measure/options.h"
#include "runtime/suite/cases.h"

/* How a script meets a file that is watched. */
typedef enum {
  GB_READS,    /* and what it learns may reach any later case */
  GB_BUILDS,   /* a kernel of it */
  GB_LAUNCHES, /* such a kernel, for this benchmark alone */
  GB_WRITES,
} gb_touch;

/* What a worker lends to each of its scripts. */
typedef struct {
  gb_device *device;
  gb_heap heap;
  gb_access_log log;
  gb_diagnosis diagnosis;
  bool fingerprints;
  uint64_t seed;
  const gb_strings *defines; /* "name=value" */
  const gb_measure_options *measure;
  gb_curiosity curiosity;
  double to_beat; /* for the tuned measurement of the case that runs: see gb_measurement */
  const char *library_folder; /* the bundled scripts/lib */
  /* `reads` is also told of modules and data files. Its context serves the callbacks below too. */
  gb_build_events events;
  void (*phase)(void *context, const char *name);
  void (*progress)(void *context); /* a measurement is still taking samples */
  void (*quiet)(void *context);    /* what is timed next depends on the host */
  void (*declares_param)(void *context, const char *name);
  void (*touches)(void *context, const char *path, gb_touch how); /* NULL if there is no watch */
  bool (*is_output)(void *context, const char *path); /* a report would replace it; may be NULL */
  bool building_kernel;               /* so what is read matters only to those that use it */
  struct gb_interpreter *interpreter; /* the Python that the worker runs in, or NULL */
  /* Ends this worker for one that runs in Python. It returns only if there can be none. */
  bool (*start_python)(void *context, gb_error *err);
} gb_context;

/* Begins a phase, such as "measuring", or with NULL ends it. */
static inline void gb_context_phase(const gb_context *context, const char *name) {
  context->phase(context->events.context, name);
}

static inline void gb_context_reads(const gb_context *context, const char *path) {
  if (!context->events.ahead)
    context->events.reads(context->events.context, path, gb_file_hash(path));
}

/* Gives records one by one, then NULL. Each is the caller's to release. */
typedef struct {
  json_t *(*next)(void *context);
  void *context;
} gb_record_source;

typedef struct gb_script gb_script;

typedef struct {
  gb_script *(*load)(gb_context *context, const char *path, gb_error *err);
  /* NULL past the last. The script owns it; the runtime applies the selection to it. */
  gb_bench *(*bench)(gb_script *script, size_t index);
  bool (*keeps)(gb_script *script, const gb_case *c, bool *keep, gb_error *err);
  void (*run)(gb_script *script, const gb_case *c, gb_record *record);
  void (*after)(gb_script *script, const gb_bench *bench, gb_record_source records,
                gb_record *record);
  /* Sets the cases up together, and contrasts what each of them measures first. */
  bool (*rematch)(gb_script *script, const gb_case *cases, size_t count, gb_summaries *summaries,
                  gb_error *err);
  void (*close)(gb_script *script);
  const gb_embedded *python_worker; /* see host/python.h; NULL in that worker itself */
} gb_script_host;
