#include "runtime/cli/flags.h"

#include "runtime/cli/verbs.h"
#include "runtime/core/names.h"

#include <getopt.h>
#include <unistd.h>

void gb_print_help(FILE *out) {
  fputs("gbrun proves and times GPU kernels, from scripts in Lua or Python.\n\nUsage:\n", out);
  for (size_t i = 0; i < GB_VERB_COUNT; i++)
    fprintf(out, "  gbrun %-9s %-25s %s\n", i == GB_VERB_RUN ? "[options]" : gb_verbs[i].name,
            gb_verbs[i].operands, gb_verbs[i].help);
  for (const gb_flag *flag = gb_flags(); flag->name; flag++) {
    if (flag->heading) fprintf(out, "\n%s:\n", flag->heading);
    if (!flag->help) continue;
    char usage[64];
    bool optional = flag->value && *flag->value == '[';
    snprintf(usage, sizeof usage, "%s%s%s", flag->name, optional ? "[=" : " ",
             flag->value ? flag->value + optional : "");
    fprintf(out, "  %c%c%c --%-24s %s\n", flag->letter ? '-' : ' ',
            flag->letter ? flag->letter : ' ', flag->letter ? ',' : ' ', usage, flag->help);
  }
  fputs("\nExit codes:\n  0 passed, 1 a missed threshold or a regression, 2 an error, 3 a wrong "
        "answer,\n  4 a crash or hang, 5 nothing passed, 128 + the signal if interrupted\n",
        out);
}

/* getopt_long takes abbreviations, which a new option could make ambiguous. */
static bool check_spelling(const char *word, gb_error *err) {
  const char *names[GB_MAX_FLAGS] = {0}, *nearest = NULL;
  char *name = gb_strndup(word + 2, strcspn(word + 2, "="));
  size_t count = 0;
  for (const gb_flag *flag = gb_flags(); flag->name; flag++) {
    names[count++] = flag->name;
    if (!nearest && gb_starts_with(flag->name, name)) nearest = flag->name;
  }
  if (!nearest) nearest = gb_name_nearest(name, names, count);
  bool known =
      gb_name_index(names, name) >= 0 || gb_fail(err, "unknown option '--%.100s'; %s%s%s", name,
                                                 nearest ? "did you mean '--" : "see gbrun --help",
                                                 nearest ? nearest : "", nearest ? "'?" : "");
  free(name);
  return known;
}

static bool apply_flag(gb_options *options, const gb_flag *flag, const char *value, gb_error *err) {
  if (flag->effect) {
    gb_text *words = flag->effect == GB_PICKING ? &options->run.picking : &options->run.shaping;
    char *word = flag->letter ? gb_format("-%c", flag->letter) : gb_format("--%s", flag->name);
    gb_text_add_shell_word(words, word);
    if (value) gb_text_add_shell_word(words, value);
    if (flag->effect == GB_SETTING_UP) gb_strings_add(&options->run.settings.setting_up, word);
    if (flag->effect == GB_SETTING_UP && value)
      gb_strings_add(&options->run.settings.setting_up, value);
    free(word);
  }
  return flag->set(options, flag, value, err) || gb_fail_within(err, "--%s: ", flag->name);
}

enum { OPERAND = 1, FIRST_LONG = 256 };

static void describe_flags(struct option *table, gb_text *letters) {
  gb_text_add(letters, "-:"); /* in order, and with no messages of its own */
  const gb_flag *flags = gb_flags();
  for (int i = 0; flags[i].name; i++) {
    int argument = !flags[i].value          ? no_argument
                   : *flags[i].value == '[' ? optional_argument
                                            : required_argument;
    table[i] = (struct option){flags[i].name, argument, NULL, FIRST_LONG + i};
    if (flags[i].letter) gb_text_printf(letters, "%c%s", flags[i].letter, argument ? ":" : "");
  }
}

static const gb_flag *flag_of(int code) {
  const gb_flag *flag = gb_flags();
  if (code >= FIRST_LONG) return flag + (code - FIRST_LONG);
  while (flag->name && flag->letter != code) flag++;
  return flag->name ? flag : NULL;
}

static bool read_words(gb_options *options, int argc, char **argv, bool *given, gb_error *err) {
  struct option table[GB_MAX_FLAGS] = {0};
  gb_text letters = {0};
  describe_flags(table, &letters);
  bool ok = true;
  optind = 0;
  for (int at = 1, code; ok && (code = getopt_long(argc, argv, letters.data, table, NULL)) != -1;
       at = optind) {
    const gb_flag *flag = flag_of(code);
    if (code == OPERAND)
      gb_strings_add(&options->inputs, optarg);
    else if (gb_starts_with(argv[at], "--") && !check_spelling(argv[at], err))
      ok = false;
    else if (flag)
      ok = given[flag - gb_flags()] = apply_flag(options, flag, flag->value ? optarg : NULL, err);
    else
      ok = gb_fail(err,
                   code == ':'            ? "%.100s needs a value"
                   : optopt >= FIRST_LONG ? "%.100s: this option takes no value"
                                          : "unknown option '%.100s'; see gbrun --help",
                   argv[at]);
  }
  while (ok && optind < argc) gb_strings_add(&options->inputs, argv[optind++]);
  gb_text_free(&letters);
  return ok;
}

/* A lone `history`, `watch`, `explain` or `capture` may be a folder of scripts. */
static void take_verb(gb_options *options) {
  gb_strings *inputs = &options->inputs;
  for (size_t i = 0; inputs->count && i < GB_VERB_COUNT; i++) {
    if (strcmp(inputs->items[0], gb_verbs[i].name) != 0) continue;
    if (i >= GB_VERB_HISTORY && gb_verbs[i].least && inputs->count == 1 &&
        access(inputs->items[0], F_OK) == 0)
      return;
    options->verb = (gb_verb_id)i;
    free(inputs->items[0]);
    memmove(inputs->items, inputs->items + 1, --inputs->count * sizeof(char *));
    return;
  }
}

static bool check_resume(const gb_options *options, gb_error *err) {
  const char *results = options->outputs[GB_REPORT_JSON];
  bool has_file = results && !gb_is_standard_output(results);
  return !options->run.resume || has_file || options->verb == GB_VERB_SUBMIT ||
         gb_fail(err, "--resume needs the --json FILE of the run that it goes on with");
}

static bool check_gate(const gb_options *options, gb_error *err) {
  const char *gate = options->run.against ? "--against" : options->baseline ? "--baseline" : NULL;
  bool several = options->run.devices.count > 1 || options->run.devices.items[0] == GB_ALL_GPUS;
  const char *clash = options->baseline     ? "--baseline"
                      : options->run.resume ? "--resume"
                      : several             ? "several devices"
                                            : NULL;
  if ((options->verb == GB_VERB_WATCH || options->verb == GB_VERB_SERVE) && several)
    return gb_fail(err, "gbrun %s takes one device", gb_verbs[options->verb].name);
  if (options->run.build && !options->run.against) return gb_fail(err, "--build needs --against");
  if (options->run.against && clash) return gb_fail(err, "--against cannot go with %s", clash);
  if (options->run.settings.measure.profile && options->verb == GB_VERB_EXPLAIN)
    return gb_fail(err, "--profile does not apply to gbrun explain");
  if (options->run.settings.measure.profile && gate)
    return gb_fail(err, "--profile distorts times, so it cannot go with %s", gate);
  if (options->fail_on_missing && options->run.shards)
    return gb_fail(
        err, "a shard cannot tell what is missing; give --fail-on-missing and --baseline to merge");
  return !options->fail_on_missing || gate || options->verb == GB_VERB_COMPARE ||
         gb_fail(err, "--fail-on-missing needs --baseline or --against");
}

bool gb_options_parse(gb_options *options, int argc, char **argv, gb_error *err) {
  const char *python = getenv("GBRUN_INTERPRETER");
  *options = (gb_options){.run = {.argv = argv, .python = python && *python ? python : "python3"},
                          .sm = 90,
                          .tolerance = 2,
                          .recent = 20,
                          .capture = {.max_launches = 32, .max_mib = 4096}};
  bool given[GB_MAX_FLAGS] = {0};
  if (!read_words(options, argc, argv, given, err)) return false;
  if (options->help || options->version) return true;
  take_verb(options);
  const char *verb = options->verb == GB_VERB_RUN ? "" : gb_verbs[options->verb].name;
  for (size_t i = 0; gb_flags()[i].name; i++)
    if (given[i] && !(gb_flags()[i].verbs >> options->verb & 1))
      return gb_fail(err, "--%s does not apply to %s%s", gb_flags()[i].name,
                     *verb ? "gbrun " : "a plain run", verb);
  if (options->inputs.count < gb_verbs[options->verb].least ||
      options->inputs.count > gb_verbs[options->verb].most ||
      (options->verb == GB_VERB_SUBMIT && !options->array_size))
    return gb_fail(err, "usage: gbrun %s%s%s; see gbrun --help", verb,
                   *verb && *gb_verbs[options->verb].operands ? " " : "",
                   gb_verbs[options->verb].operands);

  for (size_t i = 0; i < GB_REPORT_COUNT; i++)
    if (options->outputs[i] && !gb_is_standard_output(options->outputs[i]))
      gb_strings_add(&options->run.settings.outputs, options->outputs[i]);
  if (!options->run.devices.count) gb_list_push(&options->run.devices, GB_DEFAULT_DEVICE);
  return check_gate(options, err) && check_resume(options, err);
}

void gb_options_free(gb_options *options) {
  gb_strings_free(&options->inputs);
  gb_selection_free(&options->run.selection);
  gb_strings_free(&options->run.settings.defines);
  gb_list_free(&options->run.devices);
  gb_strings_free(&options->run.sandbox_reads);
  gb_strings_free(&options->run.style.columns);
  gb_strings_free(&options->sbatch);
  gb_strings_free(&options->capture.kernels);
  gb_strings_free(&options->run.settings.outputs);
  gb_text_free(&options->run.shaping);
  gb_text_free(&options->run.picking);
  gb_strings_free(&options->run.settings.setting_up);
}
