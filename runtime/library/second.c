/* A second instance of a request is the same functions, after their data has changed in place. For
 * fresh data the pairing puts the old data back, and for varied data this file does. */
#include "runtime/case/redraw.h"
#include "runtime/library/library.h"

typedef struct {
  gb_request request;
  gb_tensors drawn; /* borrowed */
  gb_tensors saved; /* what those held, under varied data */
} second;

/* A call to `renew` or `reference`. */
typedef struct {
  const gbrun_function *function;
  uint64_t draw;
  const gbrun_check *checks;
} question;

static bool ask_to_renew(void *context, gbrun_error *err) {
  const question *q = context;
  return q->function->renew(q->function->context, q->draw, err);
}

static bool ask_for_checks(void *context, gbrun_error *err) {
  question *q = context;
  return q->function->reference(q->function->context, q->draw, &q->checks, err);
}

static bool ask(const gb_caller_function *caller, gbrun_callback *how, question *q, gb_error *err) {
  gb_device *device = caller->workload.device;
  return device->ops->synchronize(device, err) && gb_call_back(caller, how, q, err) &&
         device->ops->synchronize(device, err);
}

/* Sides may share their arguments. */
static void add_arguments(gb_tensors *drawn, const gb_caller_function *caller) {
  const gb_tensors *inputs = &caller->inputs;
  size_t count = inputs->count ? caller->function->argument_count : 0;
  for (size_t i = inputs->count - count; i < inputs->count; i++) {
    const gb_tensor *tensor = &inputs->items[i];
    bool is_new = gb_tensor_is_live(tensor);
    GB_EACH (known, *drawn) is_new = is_new && known->view.data != tensor->view.data;
    if (is_new) gb_list_push(drawn, *tensor);
  }
}

/* What a side works on in place starts from its input again, not from its result. */
static bool change_data(second *s, const gb_request *first, gb_data data, gb_error *err) {
  gb_heap *heap = &first->shared->heap;
  for (size_t i = 0; i < first->measurement.count; i++) {
    const gb_caller_function *caller = &first->callers[i];
    GB_EACH (restored, caller->workload.restored)
      if (!gb_tensor_copy(heap, &restored->tensor, &restored->saved, err)) return false;
    if (!caller->function->renew) add_arguments(&s->drawn, caller);
  }
  for (size_t i = 0; data.kind && i < s->drawn.count; i++) {
    gb_tensor copy;
    if (!gb_tensor_duplicate(heap, &s->drawn.items[i], &copy, err)) return false;
    gb_list_push(&s->saved, copy);
  }
  for (size_t i = 0; !data.kind && i < first->measurement.count; i++) {
    const gb_caller_function *caller = &first->callers[i];
    question q = {caller->function, data.seed};
    if (caller->function->renew && !ask(caller, ask_to_renew, &q, err)) return false;
  }
  return gb_redraw(heap, &s->drawn, data, err);
}

static bool open_second(gb_instance *instance, gb_error *err) {
  const gb_request *first = instance->source->face;
  second *s = instance->state = gb_alloc(1, sizeof *s);
  s->request.measurement = first->measurement;
  s->request.measurement.sides = s->request.sides;
  s->request.measurement.count = 0;
  s->request.shared = first->shared;
  return change_data(s, first, instance->data, err);
}

/* A reference may refuse data that gbrun drew, and that says nothing of the function. */
static bool add_side(gb_request *request, gb_caller_function *first, gb_data data, gb_error *err) {
  question q = {first->function, data.seed + data.kind, first->checks};
  if (first->function->reference && !ask(first, ask_for_checks, &q, err)) {
    if (!first->function->renew && !first->workload.device->faulted &&
        first->workload.recover(first))
      err->status = GB_ERROR;
    return gb_fail_within(err, "the reference failed: ");
  }
  return gb_request_add(
      request,
      (gb_caller_function){
          .function = first->function, .checks = q.checks, .is_varied = data.kind, .first = first},
      err);
}

static bool run_second(gb_instance *instance, gb_error *err) {
  gb_request *first = instance->source->face, *request = &((second *)instance->state)->request;
  for (size_t i = 0; i < first->measurement.count; i++)
    if (!add_side(request, &first->callers[i], instance->data, err)) return false;
  gb_summaries recalled = {0};
  bool ok = gb_instance_step(instance, &(gb_step){request->measurement, "", true}, &recalled, err);
  gb_summaries_free(&recalled);
  return ok;
}

static void close_second(gb_instance *instance) {
  second *s = instance->state;
  if (!s) return;
  gb_request_free_sides(&s->request);
  GB_EACH (copy, s->saved)
    gb_tensor_copy(&s->request.shared->heap, &s->drawn.items[copy_index], copy, GB_IGNORED);
  gb_tensors_free(&s->saved);
  free(s->drawn.items);
  free(s);
}

gb_case_ops gb_second_instances(const gb_request *request) {
  gb_case_ops ops = {open_second, run_second, close_second};
  for (size_t i = 0; i < request->measurement.count; i++) {
    const gbrun_function *function = request->callers[i].function;
    ops.runs_once |= !function->renew && !function->reference;
  }
  return ops;
}
