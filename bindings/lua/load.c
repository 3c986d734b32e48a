/* gb.load and t:save. */
#include "bindings/lua/tensor.h"

#include "runtime/suite/inputs.h"
#include "runtime/tensor/npy.h"
#include "runtime/tensor/safetensors.h"

enum { LOAD_OPTIONS = 2, SAVE_OPTIONS = 3 };

static const char *key_option(lua_State *L, int options, const char *path) {
  const char *key = gb_lua_opt_text(L, options, "key", NULL);
  if (key && !gb_is_safetensors(path))
    gb_lua_fail(L, "key is for a path that ends in .safetensors, not %s", path);
  return key;
}

static void load_npy(lua_State *L, const char *path) {
  gb_tensor *file = gb_lua_push_tensor(L);
  GB_TRY(L, gb_npy_load(gb_heap_of(L), path, file, &err));
  const gb_tensor *copy = gb_lua_make_like(L, &file->view, gb_script_of(L)->device, LOAD_OPTIONS);
  GB_TRY(L, gb_tensor_copy(gb_heap_of(L), copy, file, &err));
  gb_tensor_release(file);
}

static void load_safetensors(lua_State *L, const char *path, const char *key) {
  const gb_safetensors *file;
  gb_stored_tensor stored;
  GB_TRY(L, ((file = gb_safetensors_cached(&gb_script_of(L)->context->tensor_files, path, &err)) &&
             gb_safetensors_find(file, key, &stored, &err)) ||
                gb_fail_within(&err, "cannot load %s: ", path));
  const gb_tensor *copy = gb_lua_make_like(L, &stored.view, gb_script_of(L)->device, LOAD_OPTIONS);
  char *name = gb_input_of_key(path, stored.key);
  const gb_build_events *events = &gb_script_of(L)->context->events;
  if (!events->ahead) events->reads(events->context, name, gb_stored_hash(&stored));
  free(name);
  GB_TRY(L, gb_stored_copy(gb_heap_of(L), copy, &stored, &err));
}

static int l_load(lua_State *L) {
  gb_lua_options(L, LOAD_OPTIONS, "gb.load", GB_NAMES("key", "on", "dtype", "name"));
  const char *name = gb_lua_text(L, 1, "the path"), *key = key_option(L, LOAD_OPTIONS, name);
  if (gb_script_of(L)->has_muted_file) gb_lua_allow_effect(L, 0);
  if (gb_is_safetensors(name))
    load_safetensors(L, gb_lua_existing_file(L, name), key);
  else
    load_npy(L, gb_lua_input_file(L, name));
  return 1;
}

int gb_lua_save(lua_State *L) {
  const gb_tensor *tensor = gb_lua_tensor(L, 1, "the tensor");
  gb_lua_options(L, SAVE_OPTIONS, "save", GB_NAMES("key"));
  const char *path = gb_lua_resolve(L, gb_lua_text(L, 2, "the path")),
             *key = key_option(L, SAVE_OPTIONS, path);
  /* Neither a dry run's zeros nor a second instance's data may take the place of a real file. */
  gb_script_of(L)->has_muted_file |= gb_data_of(L).harmless;
  if (gb_heap_of(L)->dry || gb_instance_is_second(gb_script_of(L)->instance)) return 0;
  gb_lua_use(L, tensor, GB_INSPECT);
  const gb_context *context = gb_script_of(L)->context;
  if (context->touches) context->touches(context->events.context, path, GB_WRITES);
  if (gb_is_safetensors(path))
    GB_TRY(L, gb_safetensors_save(gb_heap_of(L), tensor, path, key ? key : "tensor", &err));
  else
    GB_TRY(L, gb_npy_save(gb_heap_of(L), tensor, path, &err));
  return 0;
}

const luaL_Reg gb_load_functions[] = {{"load", l_load}, {NULL}};
