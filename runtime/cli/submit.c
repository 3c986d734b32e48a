/* `gbrun submit`: each shard is a task of a Slurm job array, which leaves its results in a folder
 * that every node can reach. */
#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"
#include "runtime/core/clock.h"
#include "runtime/core/command.h"
#include "runtime/suite/journal.h"
#include "runtime/suite/merge.h"
#include "runtime/supervisor/provenance.h"

#include <dirent.h>
#include <poll.h>
#include <unistd.h>

typedef struct {
  const gb_options *options;
  char *folder;
  gb_strings parts; /* each shard's results file */
  char job[32];
  char *cluster; /* the option that names it, or NULL for the local one */
} submission;

static void remove_part(const submission *s, size_t shard) {
  static const char *const suffixes[] = {"", ".journal", ".log"};
  for (size_t i = 0; i < GB_COUNT(suffixes) + GB_MAX_DEVICES; i++) {
    const char *part = s->parts.items[shard];
    char *path = i < GB_COUNT(suffixes) ? gb_format("%s%s", part, suffixes[i])
                                        : gb_format("%s.journal%zu", part, i - GB_COUNT(suffixes));
    bool removed = unlink(path) == 0;
    free(path);
    if (!removed && i >= GB_COUNT(suffixes)) break;
  }
}

/* A finished part must also be of this command and of the files as they are. */
static bool check_part(const submission *s, size_t shard, bool *finished, gb_error *err) {
  gb_results part;
  gb_text words = {0};
  gb_add_deciding_options(&words, &s->options->run);
  *finished = gb_results_load(&part, s->parts.items[shard], err) && gb_part_is_finished(&part, err);
  bool ok = !*finished ||
            (gb_json_has(part.header, "options", words.data) &&
             gb_json_get_integer(json_object_get(part.header, "shard"), "count") ==
                 s->options->array_size) ||
            gb_fail(err, "the options or the number of shards changed");
  ok = ok && (!*finished || gb_files_are_unchanged(json_object_get(part.header, "files"), err));
  gb_text_free(&words);
  gb_results_free(&part);
  return ok || gb_fail_within(err, "cannot use %s: ", s->parts.items[shard]);
}

static bool list_unfinished(const submission *s, gb_text *tasks, gb_error *err) {
  gb_text_truncate(tasks, 0);
  for (size_t shard = 0; shard < s->parts.count; shard++) {
    bool finished;
    if (!check_part(s, shard, &finished, err)) return false;
    if (!finished) gb_text_printf(tasks, "%s%zu", tasks->length ? "," : "", shard);
  }
  return true;
}

static void add_task_command(gb_text *command, const submission *s) {
  const gb_options *options = s->options;
  gb_text_add(command, "--wrap=exec");
  gb_text_add_shell_word(command, options->run.settings.program);
  gb_add_deciding_options(command, &options->run);
  if (options->run.jobs) gb_text_printf(command, " --jobs %lld", (long long)options->run.jobs);
  if (options->run.settings.keep_wrong) {
    gb_text_add(command, " --keep-wrong");
    gb_text_add_shell_word(command, options->run.settings.keep_wrong);
  }
  for (size_t i = 0;
       i < options->run.devices.count && options->run.devices.items[0] != GB_DEFAULT_DEVICE; i++) {
    int device = options->run.devices.items[i];
    gb_text_add(command, i ? "," : " -d ");
    gb_text_printf(command,
                   device == GB_ALL_GPUS  ? "all"
                   : device == GB_THE_CPU ? "cpu"
                                          : "%d",
                   device);
  }
  gb_text_printf(command, "%s --resume --shard \"$SLURM_ARRAY_TASK_ID\"/%zu --json",
                 options->spread ? " --spread" : "", s->parts.count);
  gb_text_add_shell_word(command, s->folder);
  gb_text_add(command, "/\"$SLURM_ARRAY_TASK_ID\".json --");
  GB_EACH (input, options->inputs) gb_text_add_shell_word(command, *input);
}

/* Slurm reads "%" in a log's name as the start of a pattern. */
static char *log_option(const char *folder) {
  gb_text option = {0};
  gb_text_add(&option, "--output=");
  for (; *folder; folder++) gb_text_printf(&option, *folder == '%' ? "%%%c" : "%c", *folder);
  gb_text_add(&option, "/%a.json.log");
  return option.data;
}

static bool submit(submission *s, const char *tasks, gb_error *err) {
  gb_strings argv = {0};
  gb_text command = {0}, output = {0};
  gb_strings_split(&argv, "sbatch --parsable --job-name=gbrun", ' ');
  gb_list_push(&argv, gb_format("--array=%s", tasks));
  gb_list_push(&argv, log_option(s->folder));
  gb_strings_extend(&argv, &s->options->sbatch);
  add_task_command(&command, s);
  gb_list_push(&argv, command.data);
  gb_list_push(&argv, NULL);
  bool accepted = false,
       ok = gb_command_run((const char *const *)argv.items, &output, &accepted, err);
  if (gb_ends_with(gb_text_get(&output), "\n")) gb_text_truncate(&output, output.length - 1);
  const char *said = gb_text_get(&output),
             *last_line = strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said;
  char cluster[128] = "";
  ok = ok && ((accepted && sscanf(last_line, "%31[0-9];%127s", s->job, cluster) >= 1) ||
              gb_fail(err, "sbatch refused the job: %s", said));
  if (*cluster) s->cluster = gb_format("--clusters=%s", cluster);
  gb_strings_free(&argv);
  gb_text_free(&output);
  return ok;
}

/* These would hide the job from squeue, or spare it from scancel. */
static void forget_filters(void) {
  for (char **entry = environ; *entry;) {
    char *name = gb_strndup(*entry, strcspn(*entry, "="));
    bool filters = strchr(*entry, '=') &&
                   (gb_starts_with(name, "SQUEUE_") || gb_starts_with(name, "SCANCEL_"));
    if (filters) unsetenv(name);
    entry = filters ? environ : entry + 1;
    free(name);
  }
}

/* The tasks that wait or run. Slurm forgets a job some time after its end. */
static bool count_active(const submission *s, size_t *active, size_t *running, gb_error *err) {
  gb_text output = {0};
  bool answered = false,
       ok = gb_command_run((const char *const[]){"squeue", "--noheader", "--array", "--format=%T",
                                                 "--jobs", s->job, s->cluster, NULL},
                           &output, &answered, err);
  const char *states = gb_text_get(&output);
  *active = *running = 0;
  for (const char *line = states; answered && strchr(line, '\n'); line = strchr(line, '\n') + 1) {
    *active += *line != '\n' && !gb_starts_with(line, "CLUSTER:");
    *running += gb_starts_with(line, "RUNNING");
  }
  ok = ok && (answered || strstr(states, "Invalid job id") ||
              gb_fail(err, "squeue failed, and job %s may still be running: %s", s->job, states));
  gb_text_free(&output);
  return ok;
}

static bool await_job(const submission *s, gb_error *err) {
  enum { MOST_FAILURES = 10 };
  double start = gb_now();
  forget_filters();
  for (size_t active = 1, running, shown = SIZE_MAX, failures = 0; active || failures;) {
    /* A busy controller is asked less and less often. */
    if (!gb_interrupted()) poll(NULL, 0, (int)fmin(10000, 500 + 50 * (gb_now() - start)));
    if (gb_interrupted()) {
      gb_text output = {0};
      bool cancelled = false;
      gb_command_run((const char *const[]){"scancel", s->job, s->cluster, NULL}, &output,
                     &cancelled, err);
      gb_text_free(&output);
      return gb_fail(err, "interrupted; job %s %s, and --resume goes on from here", s->job,
                     cancelled ? "is cancelled" : "could not be cancelled");
    }
    failures = count_active(s, &active, &running, err) ? 0 : failures + 1;
    if (failures == MOST_FAILURES) return false;
    if (failures || shown == active * GB_MAX_SHARDS + running || s->options->run.style.quiet)
      continue;
    shown = active * GB_MAX_SHARDS + running;
    fprintf(gb_console(), "job %s: %zu of %zu shards ended, %zu running\n", s->job,
            s->parts.count - active, s->parts.count, running);
    fflush(gb_console());
  }
  return true;
}

static bool has_every_part(const submission *s) {
  DIR *folder = opendir(s->folder); /* which makes NFS look again */
  if (folder) closedir(folder);
  GB_EACH (part, s->parts)
    if (!gb_is_file(*part)) return false;
  return true;
}

/* A file that another machine wrote may be seen late. */
static bool await_parts(const submission *s, gb_text *tasks, gb_error *err) {
  enum { PATIENCE_SECONDS = 15 };
  for (double start = gb_now();
       !has_every_part(s) && !gb_interrupted() && gb_now() - start < PATIENCE_SECONDS;)
    poll(NULL, 0, 250);
  return list_unfinished(s, tasks, err);
}

static bool run_tasks(submission *s, gb_error *err) {
  gb_text tasks = {0};
  for (size_t shard = 0; !s->options->run.resume && shard < s->parts.count; shard++)
    remove_part(s, shard);
  bool ok = gb_make_folders(s->folder, err) && list_unfinished(s, &tasks, err);
  if (ok && tasks.length)
    ok = submit(s, tasks.data, err) && await_job(s, err) && await_parts(s, &tasks, err);
  if (ok && tasks.length)
    ok = gb_fail_as(err, GB_CRASH,
                    "array task%s %s_[%.2000s] failed; %s/%.*s.json.log may say why, and --resume "
                    "submits only what is missing",
                    strchr(tasks.data, ',') ? "s" : "", s->job, tasks.data, s->folder,
                    (int)strcspn(tasks.data, ","), tasks.data);
  gb_text_free(&tasks);
  return ok;
}

static int submit_and_merge(gb_options *options, const gb_script_files *scripts,
                            gb_baseline *baseline) {
  submission s = {options, gb_beside_results(options, ".shards")};
  if (!s.folder) s.folder = gb_strdup("gbrun.shards");
  for (int64_t shard = 0; shard < options->array_size; shard++)
    gb_list_push(&s.parts, gb_format("%s/%lld.json", s.folder, (long long)shard));
  gb_error err;
  bool saved = false;
  int code =
      run_tasks(&s, &err) ? gb_merge_files(options, &s.parts, baseline, &saved) : gb_complain(&err);
  for (size_t shard = 0; saved && shard < s.parts.count; shard++) remove_part(&s, shard);
  rmdir(s.folder);
  gb_strings_free(&s.parts);
  free(s.folder);
  free(s.cluster);
  return code;
}

int gb_verb_submit(gb_options *options) { return gb_with_scripts(options, submit_and_merge); }
