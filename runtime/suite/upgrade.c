#include "runtime/suite/upgrade.h"

#include "runtime/case/record.h"

static json_t *text_that_starts(const json_t *owner, const char *key, const char *start) {
  GB_JSON_EACH (text, owner, key)
    if (json_is_string(text) && gb_starts_with(json_string_value(text), start)) return text;
  return NULL;
}

/* A baseline's lines came last in the message of a miss. */
static void add_ungated(json_t *record) {
  const char *message = gb_json_get_text(record, "message"),
             *gated = strstr(message, "slower than the baseline: ");
  if (!gated || json_object_get(record, "ungated")) return;
  bool alone = gated == message;
  json_object_set_new(record, "ungated",
                      json_pack("{ss ss%}", "status", gb_status_names[alone ? GB_PASS : GB_MISS],
                                "message", message, alone ? 0 : (size_t)(gated - message - 1)));
}

void gb_upgrade_record(json_t *record) {
  gb_status status = gb_record_status(record);
  if (status == GB_MISS) add_ungated(record);
  if (status == GB_SKIP && gb_starts_with(gb_json_get_text(record, "message"), "`after` needs"))
    json_object_set_new(record, "excused", json_true());
  GB_JSON_EACH (measurement, record, "measurements")
    if (text_that_starts(measurement, "warnings", "not proved"))
      json_object_set_new(measurement, "doubted", json_true());
}

/* The -D values among options that gb_text_add_shell_word wrote, by name. */
static json_t *defines_of(const char *options) {
  json_t *defines = json_object();
  gb_text word = {0};
  for (bool follows = false; *options; options += *options == ' ') {
    gb_text_truncate(&word, 0);
    for (bool quoted = false; *options && (quoted || *options != ' '); options++) {
      if (*options == '\'')
        quoted = !quoted;
      else
        gb_text_put(&word, !quoted && *options == '\\' && options[1] ? ++options : options, 1);
    }
    const char *text = gb_text_get(&word), *sign = strchr(text, '=');
    if (follows && sign)
      json_object_setn_new(defines, text, (size_t)(sign - text), gb_json_text(sign + 1));
    follows = !follows && strcmp(text, "-D") == 0;
  }
  gb_text_free(&word);
  return defines;
}

void gb_upgrade_header(json_t *header) {
  if (!json_is_object(json_object_get(header, "defines")))
    json_object_set_new(header, "defines", defines_of(gb_json_get_text(header, "options")));
  json_object_set(json_object_get(header, "baseline"), "problem",
                  text_that_starts(header, "problems", "nothing could be compared: "));
}
