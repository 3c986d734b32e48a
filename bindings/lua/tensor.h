/* Tensors as scripts hold them. */
#pragma once

#include "bindings/lua/values.h"

/* Raises unless the value is a tensor whose memory is still there. */
gb_tensor *gb_lua_tensor(lua_State *L, int index, const char *what);
bool gb_lua_is_tensor(lua_State *L, int index);
/* Pushes an absent tensor, for the caller to fill in. */
gb_tensor *gb_lua_push_tensor(lua_State *L);
/* Notes that the script's current line has made it. */
void gb_lua_place_tensor(lua_State *L, const gb_tensor *tensor);
/* Pushes a tensor with undefined elements. Out of memory, it collects garbage and tries again. */
gb_tensor *gb_lua_make_tensor(lua_State *L, const gb_tensor_spec *spec);
/* The same, compact, with the shape of `from`. The `on`, `dtype` and `name` of the table at
 * `options` replace `device` and the dtype of `from`. */
gb_tensor *gb_lua_make_like(lua_State *L, const gb_view *from, gb_device *device, int options);
/* To be called before a script's code reads or writes the tensor. */
void gb_lua_use(lua_State *L, const gb_tensor *tensor, gb_access how);
/* A layout from a shape, and from the `strides` of the table at `options`, if that is not 0. */
gb_layout gb_lua_layout(lua_State *L, int shape, int options);

/* load.c */

/* The method t:save. */
int gb_lua_save(lua_State *L);

/* fill.c */

/* Fills by any of the forms that `fill` takes, or by default for nil. */
void gb_lua_fill(lua_State *L, const gb_tensor *tensor, int index);
/* Pushes a host tensor with the values of a number, a flat list or a function of the indices. */
gb_tensor *gb_lua_evaluate(lua_State *L, int index, gb_dtype dtype, const gb_layout *layout,
                           const char *what);
/* The same with the shape of `tensor`, which must outlive the script's function. */
gb_tensor *gb_lua_evaluate_for(lua_State *L, int index, gb_dtype dtype, const gb_tensor *tensor,
                               const char *what);
