#include "runtime/supervisor/provenance.h"

#include "runtime/suite/origin.h"

void gb_add_command(json_t *header, const gb_run_options *options) {
  gb_text command = {0};
  for (char **word = options->argv; *word; word++) gb_text_add_shell_word(&command, *word);
  gb_json_set_text(header, "command", gb_text_get(&command));
  gb_text_free(&command);
}

void gb_add_deciding_options(gb_text *words, const gb_run_options *options) {
  const gb_text *parts[] = {&options->shaping, &options->picking};
  for (size_t i = 0; i < GB_COUNT(parts); i++)
    gb_text_printf(words, "%s%s", words->length && parts[i]->length ? " " : "",
                   gb_text_get(parts[i]));
}

/* What was asked for, so that the rest of a baseline is not taken to have vanished. */
static void add_request(json_t *header, const gb_selection *selection,
                        const gb_script_files *scripts) {
  json_object_set_new(header, "folders", json_array());
  GB_EACH (script, *scripts) {
    gb_json_push(header, "scripts", gb_json_text(script->name));
    if (script->folder) gb_json_note(header, "folders", "%s", script->folder);
  }
  if (selection->axes.count || selection->cases.count)
    gb_json_set_text(header, "selected", "cases");
  else if (selection->benchmarks.count)
    gb_json_set_text(header, "selected", "benchmarks");
}

static json_t *defines_json(const gb_strings *defines) {
  json_t *object = json_object();
  GB_EACH (define, *defines) {
    const char *sign = strchr(*define, '=');
    json_object_setn_new(object, *define, (size_t)(sign - *define), gb_json_text(sign + 1));
  }
  return object;
}

void gb_add_provenance(json_t *header, const gb_run_options *options,
                       const gb_script_files *scripts) {
  char *folder = gb_path_folder(scripts->items[0].path);
  gb_add_origin(header, folder);
  free(folder);
  gb_text words = {0};
  gb_add_deciding_options(&words, options);
  gb_add_command(header, options);
  gb_json_set_text(header, "options", words.data);
  gb_json_set_integer(header, "seed", options->settings.seed);
  json_object_set_new(header, "defines", defines_json(&options->settings.defines));
  add_request(header, &options->selection, scripts);
  if (options->shards)
    json_object_set_new(header, "shard",
                        json_pack("{sI sI}", "index", (json_int_t)options->shard, "count",
                                  (json_int_t)options->shards));
  gb_text_free(&words);
}
