#include "runtime/worker/protocol.h"

json_t *gb_json_bytes(const char *text) {
  gb_text hex = {0};
  for (; *text; text++) gb_text_printf(&hex, "%02x", (unsigned char)*text);
  json_t *value = json_string(gb_text_get(&hex));
  gb_text_free(&hex);
  return value;
}

char *gb_json_read_bytes(const json_t *value) {
  const char *hex = json_string_value(value);
  size_t length = json_string_length(value) / 2;
  char *text = gb_alloc(length + 1, 1);
  for (size_t i = 0; i < length; i++)
    text[i] = (char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
  return text;
}

json_t *gb_briefing_json(const gb_options *options, int device, FILE *const *plan_files,
                         const char *no_python) {
  const gb_revision *revision = options->revision;
  char *program = realpath("/proc/self/exe", NULL), *bundled = gb_bundled_scripts();
  json_t *json = json_pack("{si so so}", "device", device, "program",
                           gb_json_bytes(program ? program : options->argv[0]), "bundled",
                           gb_json_bytes(bundled));
  gb_json_set_integer(json, "run", (int64_t)options->run);
  json_object_set_new(json, "plan_files",
                      json_pack("[ii]", fileno(plan_files[0]), fileno(plan_files[1])));
  gb_json_set_text(json, "no_python", no_python);
  for (char **word = options->argv; *word; word++) gb_json_push(json, "argv", gb_json_bytes(*word));
  if (revision)
    json_object_set_new(
        json, "revision",
        json_pack("[oooo]", gb_json_bytes(revision->top), gb_json_bytes(revision->root),
                  gb_json_bytes(revision->new_folder), gb_json_bytes(revision->old_folder)));
  free(program);
  free(bundled);
  return json;
}

bool gb_briefing_read(gb_briefing *briefing, const json_t *json, gb_error *err) {
  const json_t *folders = json_object_get(json, "revision");
  gb_revision *revision = &briefing->revision;
  *briefing =
      (gb_briefing){.device = (int)gb_json_get_integer(json, "device"),
                    .program = gb_json_read_bytes(json_object_get(json, "program")),
                    .bundled_scripts = gb_json_read_bytes(json_object_get(json, "bundled"))};
  briefing->no_python = gb_strdup(gb_json_get_text(json, "no_python"));
  for (size_t i = 0; i < GB_COUNT(briefing->plan_files); i++)
    briefing->plan_files[i] =
        (int)json_integer_value(json_array_get(json_object_get(json, "plan_files"), i));
  char **slots[] = {&revision->top, &revision->root, &revision->new_folder, &revision->old_folder};
  for (size_t i = 0; folders && i < GB_COUNT(slots); i++)
    *slots[i] = gb_json_read_bytes(json_array_get(folders, i));
  GB_JSON_EACH (word, json, "argv") gb_list_push(&briefing->argv, gb_json_read_bytes(word));
  gb_list_push(&briefing->argv, NULL);
  if (!gb_options_parse(&briefing->options, (int)briefing->argv.count - 1, briefing->argv.items,
                        err))
    return false;
  briefing->options.run = (uint64_t)gb_json_get_integer(json, "run");
  briefing->options.revision = folders ? revision : NULL;
  return true;
}
