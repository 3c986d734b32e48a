/* A built-in operation. It declares its arguments as data, so the Lua face needs no code for it.
 * To add one, write its folder and add its line in op.c. */
#pragma once

#include "runtime/device/gpu.h"
#include "runtime/tensor/naming.h"

typedef enum {
  GB_ARG_INPUT,  /* a tensor that is only read */
  GB_ARG_RESULT, /* the tensor that is written and returned; deduced if it is left out */
  GB_ARG_WORKSPACE,
  GB_ARG_NUMBER,
  GB_ARG_INTEGER,
  GB_ARG_PAIR, /* of integers */
  GB_ARG_FLAG,
  GB_ARG_TEXT,
  GB_ARG_CHOICE, /* the first is the default */
} gb_arg_type;

typedef struct {
  const char *name;
  gb_arg_type type;
  bool required;
  double fallback; /* of a number, integer or flag */
  const char *const *choices;
} gb_op_param;

/* It borrows its tensor or text. An integer, flag or choice is in `integer`; a pair's second in
 * `second`.
 */
typedef struct {
  bool given;
  gb_tensor tensor;
  double number;
  int64_t integer, second;
  const char *text;
} gb_arg;

enum { GB_MAX_OP_PARAMS = 14 };

/* The arguments stand in the order of the operation's parameters. */
typedef struct {
  gb_device *device;
  gb_arg args[GB_MAX_OP_PARAMS];
} gb_op_call;

typedef struct {
  const char *name;
  gb_op_param params[GB_MAX_OP_PARAMS];
  /* The dtype and layout of a result that was left out. NULL where there is no result. */
  bool (*deduce)(const gb_op_call *call, gb_view *result, gb_error *err);
  /* Refuses what it cannot run, and says what scratch it needs. The result may be a bare view. */
  bool (*plan)(const gb_op_call *call, size_t *workspace_bytes, gb_error *err);
  bool (*run)(const gb_op_call *call, char *workspace, gb_error *err);
  /* NULL where there is only one way to run it. */
  void (*algos)(gb_device *device, gb_strings *names);
  /* After `plan`: the values that its `route` may have, the likeliest to be quick first. */
  void (*routes)(const gb_op_call *call, gb_strings *names);
} gb_op;

/* NULL-terminated. */
extern const gb_op *const gb_ops[];

/* The argument of the first parameter of that type; NULL if the operation has none. */
gb_arg *gb_op_arg(const gb_op *op, gb_op_call *call, gb_arg_type type);

/* Moves the call to the device of its tensors, gives a missing result its view, and plans. */
bool gb_op_prepare(const gb_op *op, gb_op_call *call, size_t *workspace_bytes, gb_error *err);

/* After gb_op_prepare, and with the result in place. */
bool gb_op_run(const gb_op *op, gb_op_call *call, size_t workspace_bytes, gb_error *err);

/* Its bytes, or 0 if it does not lie as a workspace must. */
size_t gb_workspace_room(const gb_tensor *workspace);
