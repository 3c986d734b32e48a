/* The parameter types of a kernel or library function, and of a struct's fields. */
#pragma once

#include "runtime/core/element.h"
#include "runtime/core/error.h"

#include <stddef.h>

/* The first four count as include/probe.cuh does. */
typedef enum {
  GB_PARAM_SCALAR,
  GB_PARAM_BOOL,
  GB_PARAM_POINTER,
  GB_PARAM_STRUCT,
  GB_PARAM_STREAM
} gb_param_kind;
enum { GB_MAX_PARAMS = 64, GB_MAX_PARAM_BYTES = 32764 };

typedef struct {
  gb_param_kind kind;
  gb_dtype dtype;
  bool any_dtype, constant, host; /* of what a pointer points to */
  int length;                     /* of an array such as "i32[3]"; otherwise 0 */
  size_t bytes;                   /* of one item; 0 for a struct of unknown size */
  char name[40];                  /* "" where it is not known */
} gb_param;

typedef struct {
  gb_param params[GB_MAX_PARAMS];
  int count;
} gb_signature;

/* Such as "f32", "const bf16*", "host u64*", "void*", "bool", "i32[3]", "struct" or "stream". */
bool gb_param_parse(const char *text, gb_param *param, gb_error *err);

/* Reads the codes out of the mangled name of an instance of gbrun_probe. */
bool gb_signature_from_probe(const char *probe, gb_signature *signature, gb_error *err);

typedef struct {
  char text[96];
} gb_param_text;

/* "const f32* x" */
gb_param_text gb_param_describe(const gb_param *param);
