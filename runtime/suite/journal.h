/* The append-only record of a run, from which an interrupted one goes on. A line is a tag and JSON:
 *
 *   start {"format": 1, "options": ..., "scripts": ..., "device": ...}
 *   file {"path": ..., "hash": ...}     something that the results depend on
 *   bench {"script": ..., "bench": ..., "hash": ...}
 *   case 0{...}                         the benchmark's next case: its status, and its record
 *   amend {"position": 3, "record": {...}}
 *   settled                             it has all its cases and amendments
 *   after {...}
 */
#pragma once

#include "runtime/suite/results.h"

/* The lines of one benchmark. */
typedef struct {
  json_t *key;
  int64_t from, to, count;
  json_t *amendments; /* where each amended position's latest line is */
  json_t *after;
  bool settled;
} gb_entry;

typedef struct {
  FILE *file;
  char *path; /* NULL for a journal that cannot be resumed */
  int64_t size;
  json_t *files; /* hashes by path */
  GB_LIST(gb_entry) entries;
  size_t visited; /* the current entry is the one before this */
} gb_journal;

/* `path` may be NULL. With `resume`, a journal that is there must be of the same `start`, and its
 * files unchanged. Close the journal even after a failure. */
bool gb_journal_open(gb_journal *journal, const char *path, bool resume, json_t *start,
                     gb_error *err);
void gb_journal_close(gb_journal *journal, bool keep);

/* Of hashes by path. */
bool gb_files_are_unchanged(json_t *files, gb_error *err);

/* The entry that an earlier run wrote after the current one, or NULL. */
const gb_entry *gb_journal_peek(const gb_journal *journal);
/* Goes on to that entry, which must have this key, or else starts one. */
bool gb_journal_enter(gb_journal *journal, const char *script, const char *bench, const char *hash,
                      gb_error *err);
static inline gb_entry *gb_journal_entry(const gb_journal *journal) {
  return &journal->entries.items[journal->visited - 1];
}

void gb_journal_file(gb_journal *journal, const char *path, const char *hash);
/* These add to the current entry. */
void gb_journal_case(gb_journal *journal, gb_status status, const char *text);
void gb_journal_amend(gb_journal *journal, int64_t position, const json_t *record);
void gb_journal_settle(gb_journal *journal);
void gb_journal_after(gb_journal *journal, const json_t *record);
/* Fails if any line could not be written. */
bool gb_journal_check(const gb_journal *journal, gb_error *err);

/* Walks the cases of the current entry, as last amended. It frees itself at the end. */
typedef struct {
  int64_t position, at;
  gb_status status;
  const char *text;
  gb_lines lines;
  gb_text amended;
} gb_journaled;

gb_journaled gb_journal_walk(const gb_journal *journal);
bool gb_journal_next(const gb_journal *journal, gb_journaled *c);
/* The record at a case's `at`. The caller releases it. */
json_t *gb_journal_read(const gb_journal *journal, int64_t at);
