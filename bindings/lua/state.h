/* A loaded script, and what the bindings share: raising errors and calling back into Lua. */
#pragma once

#include "runtime/suite/script.h"

#include <lauxlib.h>

#define GB_LUA_MEMORY_LIMIT ((size_t)2 << 30)

struct gb_script {
  lua_State *L;
  gb_context *context;
  char *folder;
  size_t memory;
  GB_LIST(gb_bench *) benches;
  bool loaded;
  int builds; /* since kernels were last unloaded */

  /* Of the case that is running. */
  gb_device *device;
  const gb_bench *bench;
  const gb_case *running; /* NULL in `after` */
  gb_record *record;      /* NULL outside a case */
  uint64_t seed, streams;
  gb_naming naming;
  gb_tensors *lending;   /* keeps alive what a function that is called often lends, or NULL */
  uint64_t last_library; /* the hash of the one that the record was last told of */
  gb_error verdict;      /* the worst skip, wrong answer or fault raised; no pcall undoes it */
  lua_State *caller;     /* the thread that is inside a proof or measurement, or NULL */
  bool calling;          /* it is inside the function under test itself */
  struct gb_workload *judging; /* whose check function is running */
  uint64_t judgements;         /* counts the calls of gb.compare and gb.assert */
  struct gb_rematch *rematch;
  GB_LIST(struct gb_step) steps;
  bool varies; /* its data is to be varied afterwards */
  struct gb_rehearsal *rehearsal;

  struct {
    bool used;      /* since it was last tidied */
    bool has_world; /* it has been used at all */
    bool strict;    /* the code under test is to be kept apart */
    uint64_t seed, seedings;
  } python;
};

/* With no `python_worker`. */
extern const gb_script_host gb_lua_host;

static inline gb_script *gb_script_of(lua_State *L) { return *(gb_script **)lua_getextraspace(L); }
static inline gb_heap *gb_heap_of(lua_State *L) { return &gb_script_of(L)->context->heap; }

static inline gb_access_log *gb_log_of(lua_State *L) { return &gb_script_of(L)->context->log; }

/* errors.c */

/* Pushes "file:line: " for the innermost call in the user's own code. */
const char *gb_lua_where(lua_State *L);
_Noreturn void gb_lua_raise(lua_State *L, const gb_error *err);
_Noreturn void gb_lua_fail_as(lua_State *L, gb_status status, const char *format, ...)
    GB_PRINTF(3, 4);
#define gb_lua_fail(L, ...) gb_lua_fail_as(L, GB_ERROR, __VA_ARGS__)

/* Raises if a runtime call fails. The call names its error `&err`. */
#define GB_TRY(L, call)                 \
  do {                                  \
    gb_error err;                       \
    if (!(call)) gb_lua_raise(L, &err); \
  } while (0)

/* lua_pcall, with the error as a value. */
bool gb_lua_call(lua_State *L, int arguments, int results, gb_error *err);

/* Raises outside a case. */
gb_record *gb_lua_record(lua_State *L, const char *function);
/* Adds a warning that names the script's line to the case, if one is running. */
void gb_lua_warn(lua_State *L, const char *text);
/* Skips the case on the cpu device. */
void gb_lua_need_gpu(lua_State *L);

/* Pushes zeroed memory that is passed to `release` when the running C function ends, however it
 * ends. It must stay on the stack. */
void *gb_lua_scoped(lua_State *L, size_t bytes, void (*release)(void *));
gb_text *gb_lua_scoped_text(lua_State *L);
gb_strings *gb_lua_scoped_strings(lua_State *L);
/* Takes the reference. */
json_t *gb_lua_scoped_json(lua_State *L, json_t *value);

/* environment.c */

/* Opens the libraries, with gbrun's `require`, strict globals and `gb`. */
void gb_lua_open_environment(lua_State *L);
/* Starts the streams of tensors and of math.random anew. */
void gb_lua_seed(lua_State *L, uint64_t seed);
uint64_t gb_lua_next_stream(lua_State *L);
/* Pushes the path of a file in the script's folder or the bundled library; for one that is in
 * neither, the first. */
const char *gb_lua_resolve(lua_State *L, const char *name);
/* As gb_lua_resolve, for a file that must be there. */
const char *gb_lua_existing_file(lua_State *L, const char *name);
/* The same, for one that the results depend on as a whole. */
const char *gb_lua_input_file(lua_State *L, const char *name);

/* files.c */
void gb_lua_guard_files(lua_State *L);

/* cases.c */

/* Pushes the table that the benchmark was declared with. */
void gb_lua_push_declaration(lua_State *L, const gb_bench *bench);
/* Seeds the case, and pushes its `run` and that function's argument. */
void gb_lua_push_case(lua_State *L, const gb_case *c);

/* Each adds its functions to the table on top of the stack. */
void gb_open_declare(lua_State *L);
void gb_open_info(lua_State *L);
void gb_open_tensor(lua_State *L);
void gb_open_load(lua_State *L);
void gb_open_cache(lua_State *L);
void gb_open_ops(lua_State *L);
void gb_open_kernel(lua_State *L);
void gb_open_struct(lua_State *L);
void gb_open_library(lua_State *L);
void gb_open_map(lua_State *L);
void gb_open_prove(lua_State *L);
void gb_open_measure(lua_State *L);
void gb_open_judge(lua_State *L);
void gb_open_python(lua_State *L);
void gb_open_timers(lua_State *L);

/* cache.c */
void gb_lua_drop_cache(lua_State *L);
/* Puts an empty cache in the script's, and returns what is needed to put that back. */
int gb_lua_set_cache_aside(lua_State *L);
void gb_lua_put_cache_back(lua_State *L, int reference);
