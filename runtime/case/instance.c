#include "runtime/case/instance.h"

bool gb_instance_open(gb_instance *instance, const gb_case_source *source, gb_data data,
                      gb_error *err) {
  *instance = (gb_instance){source, data, source->log->in_step};
  if (!instance->nested) source->log->set_up[GB_FOR_CASE] = source->log->user_code.count = 0;
  if (source->ops->runs_once && gb_instance_is_second(instance))
    return gb_fail(err, "this code cannot be run again");
  return source->ops->open(instance, err);
}

bool gb_instance_run(gb_instance *instance, gb_step_handler *handler, void *client, gb_error *err) {
  gb_access_log *log = instance->source->log;
  uint64_t set_up = log->set_up[GB_FOR_CASE];
  instance->handler = handler;
  instance->client = client;
  log->in_step = false;
  bool ok = instance->source->ops->run(instance, err) || instance->stopped;
  log->in_step = instance->nested;
  log->set_up[GB_FOR_CASE] = set_up;
  instance->was_wrong |= !ok && err->status == GB_WRONG;
  return ok;
}

/* Whatever gave a wrong answer may also have spoilt the guards of tensors that outlive its case. */
void gb_instance_close(gb_instance *instance) {
  gb_heap *heap = instance->source->heap;
  if (!instance->nested) gb_heap_clear(heap, GB_FOR_CASE);
  instance->source->ops->close(instance);
  if (!instance->nested && instance->was_wrong) gb_repaint(heap, GB_IGNORED);
  gb_record_discard(&instance->record);
}

bool gb_instance_step(gb_instance *instance, const gb_step *step, gb_summaries *summaries,
                      gb_error *err) {
  if (instance->stopped) return gb_instance_stop(instance, err);
  gb_step told = *step;
  told.measurement.progress = instance->source->progress;
  instance->source->log->in_step = true;
  bool ok = instance->handler(instance, &told, summaries, err);
  instance->source->log->in_step = false;
  instance->steps++;
  return ok;
}

bool gb_instance_stop(gb_instance *instance, gb_error *err) {
  instance->stopped = true;
  return gb_fail_as(err, GB_SKIP, "the rest of the case is not needed");
}
