#include "runtime/suite/journal.h"

#include "runtime/core/files.h"
#include "runtime/core/hash.h"
#include "runtime/suite/inputs.h"

#include <errno.h>
#include <unistd.h>

static gb_hex key_of(int64_t position) { return gb_hash_hex((uint64_t)position); }

static bool is_case(const char *body) {
  return body && body[0] >= '0' && body[0] < '0' + GB_STATUS_COUNT && body[1] == '{';
}

/* Brings the journal's state up to a line that it holds at `at`, whether just written or found
 * there. False if the line makes no sense. */
static bool apply(gb_journal *journal, const char *line, int64_t at) {
  gb_entry *entry =
      journal->entries.count ? &journal->entries.items[journal->entries.count - 1] : NULL;
  json_t *value = NULL;
  if ((value = gb_json_parse(gb_line_after(line, "file"))))
    json_object_set(journal->files, gb_json_get_text(value, "path"),
                    json_object_get(value, "hash"));
  else if ((value = gb_json_parse(gb_line_after(line, "bench"))))
    gb_list_push(&journal->entries, (gb_entry){json_incref(value), at, at, 0, json_object()});
  else if (entry && is_case(gb_line_after(line, "case")))
    entry->count++;
  else if (entry && (value = gb_json_parse(gb_line_after(line, "amend"))))
    gb_json_set_integer(entry->amendments, key_of(gb_json_get_integer(value, "position")).text, at);
  else if (entry && strcmp(line, "settled") == 0)
    entry->settled = true;
  else if (!entry || entry->after || !(entry->after = gb_json_parse(gb_line_after(line, "after"))))
    return false;
  json_decref(value);
  journal->size = at + (int64_t)strlen(line) + 1;
  if (journal->entries.count) journal->entries.items[journal->entries.count - 1].to = journal->size;
  return true;
}

/* Takes the line's memory. */
static void append(gb_journal *journal, char *line) {
  fprintf(journal->file, "%s\n", line);
  fflush(journal->file);
  apply(journal, line, journal->size);
  free(line);
}

/* Takes the reference to `value`. */
static void append_json(gb_journal *journal, const char *tag, json_t *value) {
  gb_text line = {0};
  gb_text_printf(&line, "%s%s", tag, value ? " " : "");
  gb_json_dump(&line, value);
  json_decref(value);
  append(journal, line.data);
}

static bool check_start(const json_t *was, json_t *now, gb_error *err) {
  if (gb_json_get_integer(was, "format") != GB_RESULTS_FORMAT)
    return gb_fail(err, "it is no journal that this gbrun reads");
  GB_JSON_MEMBERS (key, value, now)
    if (!json_equal(value, json_object_get(was, key)))
      return gb_fail(err, "the %s changed, from [%.1500s] to [%.1500s]", key,
                     gb_json_get_text(was, key), json_string_value(value));
  return true;
}

bool gb_files_are_unchanged(json_t *files, gb_error *err) {
  GB_JSON_MEMBERS (path, hash, files)
    if (!gb_json_has(files, path, gb_hash_hex(gb_input_hash(path)).text))
      return gb_fail(err, "%s changed", path);
  return true;
}

/* Stops at the first line that was torn or damaged; the cases from there on run again. */
static bool recall(gb_journal *journal, json_t *start, gb_error *err) {
  gb_lines lines = gb_lines_of_range(fileno(journal->file), 0, INT64_MAX);
  bool ok = true;
  if (gb_lines_next(&lines)) {
    json_t *was = gb_json_parse(gb_line_after(lines.line, "start"));
    ok = check_start(was, start, err);
    json_decref(was);
    journal->size = (int64_t)lines.length + 1;
  }
  for (bool sound = ok; sound && gb_lines_next(&lines);) {
    const char *body = gb_line_after(lines.line, "case");
    json_t *record = is_case(body) ? gb_json_parse(body + 1) : NULL;
    sound = (!body || record) && apply(journal, lines.line, lines.line_at);
    json_decref(record);
  }
  gb_lines_close(&lines);
  return (ok && gb_files_are_unchanged(journal->files, err)) ||
         gb_fail_within(err, "cannot resume from %s: ", journal->path);
}

bool gb_journal_open(gb_journal *journal, const char *path, bool resume, json_t *start,
                     gb_error *err) {
  *journal = (gb_journal){path ? fopen(path, "a+e") : gb_scratch_file(err),
                          path ? gb_strdup(path) : NULL, .files = json_object()};
  if (!journal->file) return path && gb_fail(err, "cannot write %s: %s", path, strerror(errno));
  if (lockf(fileno(journal->file), F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN))
    return gb_fail(err, "another gbrun is writing %s", path);
  if (resume && !recall(journal, start, err)) return false;
  if (ftruncate(fileno(journal->file), journal->size) != 0)
    return gb_fail(err, "cannot write %s: %s", path, strerror(errno));
  if (journal->size) return true;
  json_t *first = json_pack("{si}", "format", GB_RESULTS_FORMAT);
  json_object_update(first, start);
  gb_json_write_line(journal->file, "start", first);
  fflush(journal->file);
  journal->size = ftello(journal->file);
  return gb_journal_check(journal, err);
}

void gb_journal_close(gb_journal *journal, bool keep) {
  if (journal->path && !keep) unlink(journal->path);
  if (journal->file) fclose(journal->file);
  GB_EACH (entry, journal->entries) {
    json_decref(entry->key);
    json_decref(entry->amendments);
    json_decref(entry->after);
  }
  free(journal->entries.items);
  json_decref(journal->files);
  free(journal->path);
  *journal = (gb_journal){0};
}

const gb_entry *gb_journal_peek(const gb_journal *journal) {
  return journal->visited < journal->entries.count ? &journal->entries.items[journal->visited]
                                                   : NULL;
}

bool gb_journal_enter(gb_journal *journal, const char *script, const char *bench, const char *hash,
                      gb_error *err) {
  json_t *key = json_pack("{so so ss}", "script", gb_json_text(script), "bench",
                          gb_json_text(bench), "hash", hash);
  const gb_entry *next = gb_journal_peek(journal);
  bool same = !next || json_equal(next->key, key);
  if (!next) append_json(journal, "bench", json_incref(key));
  json_decref(key);
  journal->visited += same;
  return same ||
         gb_fail(err, "cannot resume from %s: the cases of %s changed", journal->path, script);
}

void gb_journal_file(gb_journal *journal, const char *path, const char *hash) {
  if (!json_object_get(journal->files, path))
    append_json(journal, "file", json_pack("{ss ss}", "path", path, "hash", hash));
}

void gb_journal_case(gb_journal *journal, gb_status status, const char *text) {
  append(journal, gb_format("case %d%s", status, text));
}

void gb_journal_amend(gb_journal *journal, int64_t position, const json_t *record) {
  append_json(journal, "amend",
              json_pack("{sI sO}", "position", (json_int_t)position, "record", record));
}

void gb_journal_settle(gb_journal *journal) { append_json(journal, "settled", NULL); }
void gb_journal_after(gb_journal *journal, const json_t *record) {
  append_json(journal, "after", json_incref((json_t *)record));
}

bool gb_journal_check(const gb_journal *journal, gb_error *err) {
  return !ferror(journal->file) ||
         gb_fail(err, "cannot write %s: %s", journal->path ? journal->path : gb_scratch_folder(),
                 strerror(errno));
}

json_t *gb_journal_read(const gb_journal *journal, int64_t at) {
  gb_lines lines = gb_lines_of_range(fileno(journal->file), at, journal->size);
  const char *line = gb_lines_next(&lines) ? lines.line : "", *body = gb_line_after(line, "case");
  json_t *amendment = gb_json_parse(gb_line_after(line, "amend"));
  json_t *record =
      body ? gb_json_parse(body + 1) : json_incref(json_object_get(amendment, "record"));
  json_decref(amendment);
  gb_lines_close(&lines);
  return record;
}

gb_journaled gb_journal_walk(const gb_journal *journal) {
  const gb_entry *entry = gb_journal_entry(journal);
  return (gb_journaled){-1,
                        .lines = gb_lines_of_range(fileno(journal->file), entry->from, entry->to)};
}

bool gb_journal_next(const gb_journal *journal, gb_journaled *c) {
  gb_text_free(&c->amended);
  while (gb_lines_next(&c->lines)) {
    const char *body = gb_line_after(c->lines.line, "case");
    if (!is_case(body)) continue;
    const json_t *amendments = gb_journal_entry(journal)->amendments;
    c->position++;
    int64_t at = json_object_size(amendments)
                     ? gb_json_get_integer(amendments, key_of(c->position).text)
                     : 0;
    json_t *record = at ? gb_journal_read(journal, at) : NULL;
    if (record) gb_json_dump(&c->amended, record);
    c->at = record ? at : c->lines.line_at;
    c->status = record ? gb_record_status(record) : (gb_status)(body[0] - '0');
    c->text = record ? c->amended.data : body + 1;
    json_decref(record);
    return true;
  }
  gb_lines_close(&c->lines);
  return false;
}
