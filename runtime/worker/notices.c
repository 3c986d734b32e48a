#include "runtime/core/clock.h"
#include "runtime/core/hash.h"
#include "runtime/suite/inputs.h"
#include "runtime/worker/worker_state.h"

#include <unistd.h>

void gb_worker_say(gb_worker *w, const char *tag, json_t *value) {
  gb_json_write_line(w->replies, tag, value);
  fflush(w->replies);
}

static bool differs_from_revision(const gb_worker *w, const char *name, uint64_t hash) {
  char *path = gb_input_file(name), *own = gb_revision_path(w->options->revision, path);
  char *own_name = own && gb_is_file(own) ? gb_format("%s%s", own, name + strlen(path)) : NULL;
  bool differs = own_name && gb_input_hash(own_name) != hash;
  free(own_name);
  free(own);
  free(path);
  return differs;
}

static void say_touch(gb_worker *w, const char *path, gb_touch how, uint64_t hash) {
  gb_worker_say(
      w, "touch",
      json_pack("{so si sI}", "path", gb_json_bytes(path), "how", how, "hash", (json_int_t)hash));
}

static void note_file(void *context, const char *path, uint64_t hash) {
  gb_worker *w = context;
  if (gb_strings_find(&w->at->sources, path) < 0) {
    gb_strings_add(&w->at->sources, path);
    w->at->context.log.sources += hash;
  }
  if (w->at->context.touches)
    say_touch(w, path, w->at->context.building_kernel ? GB_BUILDS : GB_READS, hash);
  bool strayed = gb_worker_is_at_old(w) && differs_from_revision(w, path, hash);
  if (!gb_worker_is_at_old(w) || strayed)
    gb_worker_say(w, "file",
                  json_pack("{so ss sb}", "path", gb_json_text(path), "hash",
                            gb_hash_hex(hash).text, "old", strayed));
}

static void note_touch(void *context, const char *path, gb_touch how) {
  say_touch(context, path, how, how == GB_READS ? gb_file_hash(path) : 0);
}

static bool is_output(void *context, const char *path) {
  const gb_options *options = ((gb_worker *)context)->options;
  for (size_t i = 0; i < GB_REPORT_COUNT; i++) {
    const char *output = options->outputs[i];
    if (output && !gb_is_standard_output(output) && gb_is_same_file(path, output)) return true;
  }
  return false;
}

static void note_phase(void *context, const char *name) {
  gb_worker *w = context;
  gb_worker_say(w, name ? "enter" : "leave", json_string(name ? name : ""));
}
static void note_compiling(void *context, bool active) {
  gb_worker *w = context;
  w->has_built |= active;
  w->hushed = false;
  if (active) gb_worker_say(w, "building", NULL);
  note_phase(context, active ? "compiling" : NULL);
}

/* Only a build starts scouts. The pause is for them to stop. */
static void ask_for_quiet(void *context) {
  gb_worker *w = context;
  if (!w->has_built || w->hushed || !w->at->context.device->timing) return;
  w->hushed = true;
  gb_worker_say(w, "hush", NULL);
  usleep(2000);
}

static void note_param(void *context, const char *name) {
  gb_worker *w = context;
  if (gb_strings_find(&w->params, name) >= 0) return;
  gb_strings_add(&w->params, name);
  gb_worker_say(w, "param", gb_json_text(name));
}

static void note_progress(void *context) {
  gb_worker *w = context;
  if (gb_now() - w->last_beat < 0.02) return;
  w->last_beat = gb_now();
  gb_worker_say(w, "beat", NULL);
}

static bool start_python(void *context, gb_error *err) {
  gb_worker *w = context;
  if (*w->briefing.no_python) return gb_fail(err, "%s", w->briefing.no_python);
  fflush(stdout);
  gb_worker_say(w, "python", NULL);
  for (;;) pause();
}

gb_context gb_worker_context(gb_worker *w, struct gb_interpreter *interpreter) {
  return (gb_context){.heap.guard = w->options->guard,

                      .seed = (uint64_t)w->options->seed,
                      .defines = &w->options->defines,
                      .measure = &w->options->measure,
                      .library_folder = gb_path_join(w->briefing.bundled_scripts, "lib"),
                      .events = {note_file, note_compiling, w, w->options->run},
                      .progress = {note_progress, ask_for_quiet, note_phase, w},
                      .declares_param = note_param,
                      .touches = w->options->verb == GB_WATCH ? note_touch : NULL,
                      .is_output = is_output,
                      .interpreter = interpreter,
                      .start_python = start_python};
}
