/* Reading arguments and option tables. Each function raises an error that names what is wrong.
 * `what` and `key` name the value in that message. */
#pragma once

#include "bindings/lua/state.h"
#include "runtime/core/names.h"

_Noreturn void gb_lua_wrong_type(lua_State *L, int index, const char *what, const char *wanted);
void gb_lua_expect_type(lua_State *L, int index, int type, const char *what);

int64_t gb_lua_integer(lua_State *L, int index, const char *what);
double gb_lua_number(lua_State *L, int index, const char *what);
/* It holds no NUL. */
const char *gb_lua_text(lua_State *L, int index, const char *what);
int gb_lua_choice(lua_State *L, int index, const char *what, const char *const *names);
gb_dtype gb_lua_dtype(lua_State *L, int index);
/* An integer, or a list of at most `most`. Returns how many there are. */
int gb_lua_integers(lua_State *L, int index, const char *what, int64_t *values, int most);
/* The length of a table that has no other keys. */
int64_t gb_lua_list(lua_State *L, int index, const char *what);
/* Whether the value at an absolute index is a table that has keys and is no list. */
bool gb_lua_is_keyed(lua_State *L, int index);
/* A string borrows from Lua. A whole number becomes an integer. */
gb_value gb_lua_scalar(lua_State *L, int index, const char *what);
void gb_lua_push_scalar(lua_State *L, const gb_value *value);

/* Whether the value is a number, or for a bool also a boolean. */
bool gb_lua_is_element(lua_State *L, int index, gb_dtype dtype);
/* An element's bits. An integer dtype refuses what it cannot hold. */
uint64_t gb_lua_bits(lua_State *L, int index, gb_dtype dtype, const char *what);
void gb_lua_push_bits(lua_State *L, gb_dtype dtype, uint64_t bits);
/* The same for any dtype. A pair is a list of two numbers, or one number: a complex number's real
 * part, or both halves of an e2m1x2. */
void gb_lua_parts(lua_State *L, int index, gb_dtype dtype, const char *what, uint64_t parts[2]);
void gb_lua_push_parts(lua_State *L, gb_dtype dtype, const uint64_t parts[2]);

/* The value at `index` is a table with none but these keys; none or nil becomes an empty one. */
void gb_lua_options(lua_State *L, int index, const char *function, const char *const *keys);
/* Pushes the field and returns true, or pushes nothing if it is nil. */
bool gb_lua_has(lua_State *L, int table, const char *key);
/* Pushes a field that must be there. */
void gb_lua_require(lua_State *L, int table, const char *key, const char *function);
int64_t gb_lua_opt_integer(lua_State *L, int table, const char *key, int64_t fallback);
/* Finite and not negative. */
double gb_lua_opt_amount(lua_State *L, int table, const char *key, double fallback);
const char *gb_lua_opt_text(lua_State *L, int table, const char *key, const char *fallback);
bool gb_lua_opt_flag(lua_State *L, int table, const char *key);
/* Appends a string, or a list of them. */
void gb_lua_opt_texts(lua_State *L, int table, const char *key, gb_strings *texts);
/* Pushes a table with the fields of those at the absolute `indices`, the later ones winning, and
 * returns its index. Their keys are strings. */
int gb_lua_push_merged(lua_State *L, const int *indices, int count);
/* Appends the table's string keys, sorted. */
void gb_lua_keys(lua_State *L, int table, gb_strings *keys);

/* Makes reading a missing field of the table on top an error, except for the names in `optional`,
 * which may be NULL. */
void gb_lua_make_strict(lua_State *L, const char *what, const char *const *optional);
/* The error for the key at `key`, which is not among `known`. */
_Noreturn void gb_lua_unknown(lua_State *L, int key, const char *what, const gb_strings *known);
/* For an __index: pushes the method that argument 2 names, or raises. `fields` help the message. */
int gb_lua_method(lua_State *L, const char *what, const luaL_Reg *methods,
                  const char *const *fields);

/* Pushes zeroed userdata of a class, which is registered at first use. */
void *gb_lua_new(lua_State *L, const char *class_name, size_t bytes, const luaL_Reg *metamethods);
/* Raises unless the value is of that class. */
void *gb_lua_object(lua_State *L, int index, const char *class_name, const char *what);

void gb_lua_push_json(lua_State *L, const json_t *value);
