/* The one log of what a case's code touches. A face reports each tensor before it is read or
 * written, and each launch. Proofs, fingerprints and placements ask the log: they take a mark and
 * ask what has happened since, or have one call recorded. Nothing in it is ever cleared for them.
 */
#pragma once

#include "runtime/compare/guards.h"

typedef enum {
  GB_READ = 1,
  GB_WRITE,
  GB_READ_AND_WRITE,
  GB_INSPECT, /* a read by a check, which does not count as a use */
} gb_access;

/* A moment in the log. */
typedef uint64_t gb_mark;

/* What the log knows of one storage. */
typedef struct {
  gb_mark used, read; /* when it last was */
  bool retained;      /* foreign code was given it outside a test, and may have kept its address */
  bool was_output;    /* of an earlier proof */
  gb_tensor original; /* a copy from before a proof's call first changed it; may be absent */
  gb_tensor left;     /* what a measurement left in it, before it was put back; may be absent */
  bool put_back;      /* some side of this step has it put back before each call */
  bool lent_left;     /* it holds that again, until this step ends */
  bool is_varied;     /* it was filled with another kind of data than plain */
  bool preexists;     /* a call returned it, but did not make it */
  const struct gb_expectation *hidden_by; /* which has its contents meanwhile, or NULL */
  gb_sweep *fill;                         /* what last filled it with random numbers, or NULL */
} gb_log_entry;

/* One call, as it happens. The owner sets the fields up to `context`, and zeroes the rest. */
typedef struct {
  bool (*on_access)(void *context, const gb_tensor *tensor, gb_access how, gb_error *err);
  bool guards_constants; /* each launch is checked for changes to its const operands */
  void *context;
  uint64_t hash; /* of its launches, and the numbers passed to them */
  int64_t launches, operands;
  uint64_t touched;  /* a hash of the tensors, for `on_access` to keep */
  bool ran_stateful; /* some of its code can keep data between calls, out of the log's sight */
} gb_recording;

/* A kernel or function of the user's, by a hash, and when it last ran. */
typedef GB_LIST(struct gb_code_use {
  uint64_t code;
  gb_mark at;
  bool tested; /* it has run inside a step */
}) gb_code_uses;

/* It starts zeroed, and its owner frees `user_code`. */
typedef struct {
  gb_mark now;
  bool in_step;            /* a proof or measurement is running */
  gb_recording *recording; /* may be NULL */
  gb_code_uses user_code;
  /* What a call may depend on, though it does not touch it. */
  uint64_t set_up[2];       /* a hash of the user's code that ran outside a step, by gb_lifetime */
  uint64_t sources;         /* a hash of the files that the script has read */
  bool counts_instructions; /* the face is to count those of its own language that a call runs */
  uint64_t instructions;
  uint64_t launches; /* of any code, so far */
  double overtime; /* seconds that second instances have taken, less what steps have earned them */
  bool puts_back;  /* some tensor is put back in this step */
  /* Has the face abandon the storages whose memory a call has moved. It may be NULL. */
  void (*drop_moved)(void *face);
  void *face;
  bool has_gaps; /* the script holds memory or code that the log cannot see into */
} gb_access_log;

/* Reporting */

bool gb_log_access(gb_access_log *log, gb_heap *heap, const gb_tensor *tensor, gb_access how,
                   gb_error *err);
/* An access by the launch that is being prepared, which has `operands`. */
bool gb_log_operand(gb_access_log *log, gb_heap *heap, gb_operands *operands,
                    const gb_tensor *tensor, bool constant, gb_error *err);
/* A number that a call passes on, other than in a launch's `arguments`. */
void gb_log_number(gb_access_log *log, uint64_t bits);
/* `code` and `arguments` are hashes. `code` is 0 for gbrun's own. */
void gb_log_launch(gb_access_log *log, const gb_heap *heap, uint64_t code, uint64_t arguments,
                   bool stateful);
/* Fills the tensor by that sweep. */
bool gb_log_fill(const gb_tensor *tensor, gb_sweep fill, gb_error *err);

/* Before gbrun touches a tensor that is no output. */
static inline void gb_drop_moved(const gb_access_log *log) {
  if (log->drop_moved) log->drop_moved(log->face);
}
/* Drops `original` and `left`, which no longer say anything of the contents. */
void gb_forget_history(gb_log_entry *entry);

/* Asking */

gb_log_entry *gb_log_entry_of(gb_storage *storage);
/* Whatever is reported from now on is `since` the mark. */
static inline gb_mark gb_log_mark(gb_access_log *log) { return ++log->now; }
static inline bool gb_was_used(gb_storage *storage, gb_mark since) {
  return gb_log_entry_of(storage)->used >= since;
}
static inline bool gb_was_read(gb_storage *storage, gb_mark since) {
  return gb_log_entry_of(storage)->read >= since;
}
/* The caller frees the list. */
gb_code_uses gb_user_code_since(const gb_access_log *log, gb_mark since);
bool gb_code_was_tested(const gb_access_log *log, uint64_t code);
