/* The one interface through which the runtime reaches scripts. bindings/ implements it. */
#pragma once

#include "runtime/compile/compiler.h"
#include "runtime/measure/options.h"
#include "runtime/suite/cases.h"
#include "runtime/suite/record.h"
#include "runtime/tensor/tensor.h"

/* What a worker lends to each of its scripts. */
typedef struct {
  gb_device *device;
  gb_heap heap;
  uint64_t seed;
  const gb_strings *defines; /* "name=value" */
  const gb_measure_options *measure;
  const char *library_folder;      /* the bundled scripts/lib */
  gb_build_events events;          /* `reads` is also told of modules and data files */
  void (*phase)(const char *name); /* begins one, such as "measuring", or with NULL ends it */
  void (*progress)(void);          /* a measurement is still taking samples */
  void (*declares_param)(const char *name);
} gb_context;

typedef struct gb_script gb_script;

typedef struct {
  gb_script *(*load)(gb_context *context, const char *path, gb_error *err);
  /* NULL past the last. The script owns it; the runtime applies the selection to it. */
  gb_bench *(*bench)(gb_script *script, size_t index);
  bool (*keeps)(gb_script *script, const gb_case *c, bool *keep, gb_error *err);
  void (*run)(gb_script *script, const gb_case *c, gb_record *record);
  /* `next` gives the benchmark's records one by one, then NULL; each is the caller's to release. */
  void (*after)(gb_script *script, const gb_bench *bench, json_t *(*next)(void), gb_record *record);
  /* Sets the cases up together, and contrasts what each of them measures first. */
  bool (*rematch)(gb_script *script, const gb_case *cases, size_t count, json_t *summaries,
                  gb_error *err);
  void (*close)(gb_script *script);
} gb_script_host;
