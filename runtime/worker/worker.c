#include "runtime/worker/worker_state.h"

#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* A child that a script's code forks must neither speak for the worker nor hide its death. */
static struct {
  int descriptors[2];
  bool is_child;
} forking;

static void leave_pipes_to_parent(void) {
  int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (size_t i = 0; !forking.is_child && i < GB_COUNT(forking.descriptors); i++)
    dup3(nothing, forking.descriptors[i], O_CLOEXEC);
  close(nothing);
  forking.is_child = true;
}

bool gb_worker_finish(gb_worker *w, gb_error *err) {
  if (forking.is_child) _exit(EXIT_SUCCESS);
  gb_device *device = w->context.device;
  bool ok = !device || device->ops->end_case(device, err);
  if (ok && device && device->timing && w->request.settings.has_peer)
    device->timing->return_memory(device);
  fflush(stdout);
  if (device && device->faulted) gb_write_notice(w->replies, (gb_notice){GB_FAULTED});
  return ok;
}

void gb_worker_answer(gb_worker *w, bool ok, gb_answer answer, const gb_error *err) {
  gb_error late;
  if (!gb_worker_finish(w, &late)) ok = false, err = &late;
  if (!ok) answer = (gb_answer){err->status, err->side, .message = err->message};
  gb_write_answer(w->replies, &answer);
}

void gb_context_apply(gb_context *context, const gb_settings *settings) {
  context->settings = settings;
  context->heap.guard = settings->guard;
  context->seed = (uint64_t)settings->seed;
  context->defines = &settings->defines;
  context->measure = &settings->measure;
  context->outputs = &settings->outputs;
  context->library_folder = settings->library_folder;
  context->events.run = settings->run;
  context->wants_lines = settings->explain || settings->under_sanitizer;
  context->redirect = (gb_redirect){settings->working_tree, settings->copy};
  if (!context->device) return;
  context->device->idle_peers = settings->has_peer + settings->idle_peers;
  context->device->build_events = &context->events;
}

gb_device *gb_open_device(int ordinal, const gb_settings *settings, gb_error *err) {
  gb_device *device = settings->dry_sm        ? gb_dry_open(settings->dry_sm)
                      : ordinal == GB_THE_CPU ? gb_cpu_device()
                                              : gb_cuda_open(ordinal < 0 ? 0 : ordinal, err);
  if (!device && ordinal == GB_DEFAULT_DEVICE && err->cause == GB_CAUSE_ABSENT)
    device = gb_cpu_device();
  if (!device || (device->timing && !device->timing->enter(device, &(gb_visit){0}, err)))
    return NULL;
  if (device->timing && settings->explain) device->timing->keep_modules(device);
  device->info.family = settings->family;
  device->idle_peers = settings->idle_peers;
  device->sanitized = settings->under_sanitizer;
  return device;
}

static void begin(gb_worker *w) {
  gb_error err = {0};
  gb_device *device = gb_open_device(w->request.device, &w->request.settings, &err);
  gb_answer answer = {err.status, .message = *err.message ? err.message : NULL};
  if (device)
    answer = (gb_answer){GB_PASS, 0, device->info, device->gpu, .message = answer.message};
  gb_write_answer(w->replies, &answer);
  w->context = gb_worker_context(w);
  w->context.device = device;
  w->context.heap.dry = device && device->dry;
  if (fcntl(w->request.plan_file, F_SETFD, FD_CLOEXEC) == 0)
    w->plan_file.file = fdopen(w->request.plan_file, "r+");
}

/* It owns its `error` and `members`. */
static gb_bench_info plan_bench(gb_worker *w, gb_bench *bench) {
  gb_plan plan = {0};
  gb_error err;
  bool ok =
      gb_plan_make(&plan, w->host, w->script, bench, &w->request.selection, &w->plan_file, &err);
  gb_bench_info info = {(int64_t)w->plans.count,
                        plan.count,
                        plan.groups,
                        bench->budget.seconds,
                        plan.hash,
                        plan.partial,
                        plan.wants_after,
                        plan.where_failed,
                        bench->name,
                        bench->origin,
                        ok ? NULL : gb_strdup(err.message),
                        {bench->objective, bench->maximize},
                        .tune = bench->tune};
  gb_bench_members(bench, &info.members);
  gb_list_push(&w->plans, plan);
  return info;
}

static void load(gb_worker *w) {
  gb_error err;
  gb_answer answer = {0};
  free(w->path);
  free(w->name);
  w->path = gb_strdup(w->request.path);
  w->name = gb_strdup(w->request.name);
  free(w->context.log.user_code.items);
  w->context.log = (gb_access_log){0};
  gb_device *device = w->context.device;
  /* The script has yet to make a tensor, so a profiler sees none of gbrun's own launches. */
  if (w->request.settings.measure.profile && device->timing) device->timing->pause_profiler(device);
  w->script = w->host->load(&w->context, w->path, &err);
  gb_plan_file_begin(&w->plan_file, w->request.again);
  gb_bench *bench;
  for (size_t i = 0; w->script && (bench = w->host->bench(w->script, i)); i++) {
    gb_list_push(&answer.names, bench->name);
    if (gb_selection_has(&w->request.selection, bench->name))
      gb_list_push(&answer.benches, plan_bench(w, bench));
    gb_report_progress(w->context.progress);
  }
  gb_plan_file_end(&w->plan_file);
  gb_worker_answer(w, w->script, answer, &err);
  GB_EACH (item, answer.benches) {
    free((char *)item->error);
    gb_strings_free(&item->members);
  }
  free(answer.benches.items);
  free(answer.names.items);
}

static void close_script(gb_worker *w) {
  GB_EACH (plan, w->plans) gb_plan_free(plan);
  gb_list_free(&w->plans);
  gb_group_search_close(&w->search);
  json_object_clear(w->sources);
  gb_strings_free(&w->params);
  gb_safetensors_cache_free(&w->context.tensor_files);
  if (w->script) w->host->close(w->script);
  w->script = NULL;
  w->has_built = false;
  gb_worker_answer(w, true, (gb_answer){0}, NULL);
}

/* A search begins anew with its first trial. */
static void choose(gb_worker *w) {
  const gb_request *r = &w->request;
  gb_group_search *search = &w->search;
  int64_t points[GB_MAX_JOBS];
  gb_answer answer = {.lost = r->from && r->from != w->trials, .ordinals = {points}};
  if (!r->from) {
    gb_group_search_close(search);
    *search = (gb_group_search){w->host, w->script, gb_worker_plan(w)->bench, r->group};
    gb_group_search_open(search, w->context.seed, r->ordinals.items, r->ordinals.count);
  }
  if (!answer.lost) {
    GB_EACH (item, r->told) gb_group_search_tell(search, item->ordinal, item->cost);
    w->trials = r->from + (int64_t)r->told.count;
    answer.ordinals.count = gb_group_search_next(search, points, (size_t)r->count);
  }
  gb_write_answer(w->replies, &answer);
}

static void find(gb_worker *w) {
  const gb_bench *bench = gb_worker_plan(w)->bench;
  int64_t index = gb_case_find(bench, w->request.name);
  bool found = index >= 0 && gb_space_keeps(w->host, w->script, bench, index);
  gb_write_answer(w->replies, &(gb_answer){.ordinals = {&index, found}});
}

static void idle(gb_worker *w) {
  gb_device *device = w->context.device;
  if (device->timing) device->timing->return_memory(device);
  if (device->timing && !w->has_idled) gb_compiler_warm_up(device->info.sm);
  w->has_idled = true;
  malloc_trim(0);
  gb_write_answer(w->replies, &(gb_answer){0});
}

/* The supervisor's end closes when it dies, however it dies. */
static void *die_with_supervisor(void *context) {
  const gb_worker *w = context;
  struct pollfd pipe = {w->requests.descriptor, 0, 0};
  while (poll(&pipe, 1, -1) < 1) continue;
  kill(0, SIGKILL);
  return NULL;
}

static void serve(gb_worker *w) {
  static void (*const handlers[])(gb_worker *) = {[GB_ASK_BEGIN] = begin,
                                                  [GB_ASK_LOAD] = load,
                                                  [GB_ASK_RUN] = gb_serve_run,
                                                  [GB_ASK_LIST] = gb_serve_list,
                                                  [GB_ASK_AFTER] = gb_serve_after,
                                                  [GB_ASK_REMATCH] = gb_serve_rematch,
                                                  [GB_ASK_CHOOSE] = choose,
                                                  [GB_ASK_FIND] = find,
                                                  [GB_ASK_IDLE] = idle,
                                                  [GB_ASK_CLOSE] = close_script};
  gb_context_apply(&w->context, &w->request.settings);
  w->is_quiet = false;
  handlers[w->request.kind](w);
  fflush(w->replies);
}

void gb_worker_serve(const gb_script_host *host, struct gb_interpreter *interpreter, int requests,
                     int replies) {
  /* A thread's own locale is one that os.setlocale cannot change. */
  uselocale(newlocale(LC_ALL_MASK, "C", NULL));
  setvbuf(stdout, NULL, _IOLBF, 0);
  gb_worker w = {host, gb_lines_of_pipe(requests), fdopen(replies, "w")};
  w.context.interpreter = interpreter;
  w.sources = json_object();
  forking.descriptors[0] = requests;
  forking.descriptors[1] = replies;
  pthread_atfork(NULL, NULL, leave_pipes_to_parent);
  pthread_t thread;
  if (pthread_create(&thread, NULL, die_with_supervisor, &w) != 0) _exit(EXIT_FAILURE);
  gb_message_memory memory = {0};
  while (gb_lines_next(&w.requests) && gb_read_request(w.requests.line, &w.request, &memory) &&
         w.request.kind != GB_ASK_QUIT) {
    serve(&w);
    gb_message_memory_free(&memory);
  }
  /* The leak checker, which runs at the exit, would need to trace this process. */
  if (w.request.settings.confined) _exit(EXIT_SUCCESS);
#ifndef __SANITIZE_ADDRESS__
  /* CUDA's own exit handlers are slow, and needed only by a profiler. */
  if (!w.request.settings.measure.profile) _exit(EXIT_SUCCESS);
#endif
  exit(EXIT_SUCCESS);
}
