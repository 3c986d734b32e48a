/* What gb.kernel, gb.library and gb.map share: a source to build, and the memory of past builds. */
#pragma once

#include "bindings/lua/arguments.h"

#include "runtime/compile/kernel.h"

typedef struct {
  gb_source source;
  gb_arch arch;
  char *folder;
  bool is_file; /* its text is read only if it has to be built */
} gb_lua_source;

/* Pushes a scoped source with no text, for the current device. */
gb_lua_source *gb_lua_new_source(lua_State *L, const char *label);
/* The same, from file or source, defines, options, include and arch in the table at 1. */
gb_lua_source *gb_lua_read_source(lua_State *L, const char *function);

/* Pushes what `build` pushed for an equal source earlier in this script, or calls it. A failed
 * build fails again at once. `extra` is whatever else the result depends on. */
typedef bool gb_lua_builder(lua_State *L, const gb_source *source, const void *context,
                            gb_error *err);
void *gb_lua_build_once(lua_State *L, gb_lua_source *made, const char *extra, gb_lua_builder *build,
                        const void *context);

/* A lua_CFunction, for between cases. */
int gb_lua_unload_idle_kernels(lua_State *L);

typedef struct {
  gb_kernel kernel;
  bool pinned;      /* its variables have been asked for */
  gb_strings files; /* that it is made of, if they are watched */
  const void *user; /* whose need of them was last told */
} gb_lua_kernel;

/* kernel.c: a builder whose context is the declared signature, or NULL. */
gb_lua_builder gb_lua_build_kernel;
