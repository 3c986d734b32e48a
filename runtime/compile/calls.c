/* Calling a library's function, and finding out what went wrong in it. */
#include "runtime/compile/library.h"

#include "runtime/device/timing.h"

#include <setjmp.h>

typedef struct {
  const char *thrown, *last_error;
  bool exited;
} call_outcome;

static _Thread_local jmp_buf *exit_target;

static void leave_call(void) {
  if (exit_target) longjmp(*exit_target, 1);
}

static void invoke(gb_library_function *function, void **arguments, int count, uint64_t *result,
                   call_outcome *outcome) {
  gb_refusal *refusal = function->library.refusal;
  jmp_buf here;
  if (refusal) *refusal = (gb_refusal){.leave = leave_call};
  exit_target = &here;
  if (setjmp(here))
    outcome->exited = true;
  else if (function->address)
    ffi_call(&function->call, function->address, result, arguments);
  else
    outcome->thrown = function->exported.thunks[count](arguments, result);
  exit_target = NULL;
  if (function->library.last_error) outcome->last_error = function->library.last_error();
}

/* A function may try a launch, and do without it. */
static bool ended_by(const gb_refusal *refusal, const call_outcome *outcome, int returned) {
  return refusal && refusal->error &&
         (outcome->exited || (outcome->thrown && refusal->is_latest) ||
          returned == refusal->error ||
          (outcome->last_error && strcmp(outcome->last_error, refusal->text) == 0));
}

static void add_refusal(const gb_refusal *refusal, gb_error *err) {
  char *message = gb_strdup(err->message);
  bool unfit = gb_launch_may_be_unfit(refusal->error) && refusal->blocks && refusal->threads;
  gb_cause cause = unfit ? GB_CAUSE_UNFIT : GB_CAUSE_OTHER;
  if (refusal->threads < 0)
    gb_error_set(err, GB_ERROR, cause, "%s (it asked for %llu bytes of dynamic shared memory)",
                 message, refusal->shared);
  else
    gb_error_set(
        err, GB_ERROR, cause,
        "%s (the launch had %.0f block%s of %.0f threads, and %llu bytes of dynamic shared "
        "memory)",
        message, refusal->blocks, refusal->blocks == 1 ? "" : "s", refusal->threads,
        refusal->shared);
  free(message);
}

static bool check_outcome(const gb_library_function *function, const call_outcome *outcome,
                          uint64_t result, gb_error *err) {
  const gb_refusal *refusal = function->library.refusal;
  const char *failure = outcome->exited ? refusal->text : outcome->last_error;
  int returned = function->returns == GB_RETURNS_CUDA_ERROR ? (int)result : 0;
  if (outcome->thrown)
    gb_fail(err, "it threw an exception: %s", outcome->thrown);
  else if (returned)
    gb_fail(err, "it returned CUDA error %d%s%s", returned, failure ? ": " : "",
            failure ? failure : "");
  else if (failure)
    gb_fail(err, "a CUDA call or launch failed: %s", failure);
  else
    return true;
  if (ended_by(refusal, outcome, returned)) add_refusal(refusal, err);
  return false;
}

static void log_code(gb_library_codes *log, const gb_library_code *code) {
  GB_EACH (item, *log)
    if (item->fatbins.data == code->fatbins.data) return;
  gb_list_push(log, *code);
}

bool gb_library_call(gb_library_function *function, void **arguments, int count, uint64_t *result,
                     gb_error *err) {
  gb_device *device = function->library.device;
  *result = 0;
  if (device->dry) return true;
  /* Outside a sample, the library may use any stream and still find its inputs ready. A ready-made
   * one keeps its launch errors to itself, so CUPTI has to catch them. */
  bool checked = device->timing && !device->timed && !function->library.last_error;
  if (!device->timed && !device->ops->synchronize(device, err)) return false;
  if (checked && !device->timing->check_launches(device, true, err)) return false;
  gb_device_note_foreign_work(device);
  if (device->library_log) log_code(device->library_log, &function->library.code);
  call_outcome outcome = {0};
  invoke(function, arguments, count, result, &outcome);
  *result &= gb_dtype_mask(function->result.dtype);
  return ((!checked || device->timing->check_launches(device, false, err)) &&
          check_outcome(function, &outcome, *result, err) &&
          (device->timed || device->ops->synchronize(device, err))) ||
         gb_fail_within(err, "%s: ", function->name);
}
