#include "bindings/lua/arguments.h"

#include "runtime/core/dtype.h"
#include "runtime/core/hash.h"

void gb_lua_add_operand(lua_State *L, gb_operands *operands, const gb_tensor *tensor,
                        bool constant) {
  GB_TRY(L, gb_log_operand(gb_log_of(L), gb_heap_of(L), operands, tensor, constant, &err));
}

void gb_lua_raise_launch(lua_State *L, gb_error *err) {
  const gb_bench *bench = gb_script_of(L)->bench;
  if (err->cause == GB_CAUSE_UNFIT && bench && bench->tune.count) err->status = GB_SKIP;
  gb_lua_raise(L, err);
}

/* Kernels often take coarse floats as bytes, and scripts often hold them as integers. */
static bool points_to(const gb_param *param, gb_dtype dtype) {
  return param->any_dtype || param->dtype == dtype || param->dtype == gb_part_dtype(dtype) ||
         (gb_is_coarse(param->dtype) && !gb_is_float(dtype)) ||
         (gb_is_coarse(dtype) && (param->dtype == GB_U8 || param->dtype == GB_I8)) ||
         (param->dtype == GB_BOOL && (dtype == GB_U8 || dtype == GB_I8));
}

static uint64_t pointer_bits(lua_State *L, int index, const gb_param *param, const char *what) {
  if (lua_isnil(L, index) && !param->reference) return 0;
  const gb_tensor *tensor = gb_lua_tensor(L, index, what);
  const gb_device *wanted = param->host ? gb_cpu_device() : gb_script_of(L)->device;
  if (gb_tensor_device(tensor) != wanted && !param->anywhere)
    gb_lua_fail(L, "%s is a %s pointer, but %s is a %s tensor", what,
                wanted->gpu ? "device" : "host", gb_tensor_describe(tensor).text,
                wanted->gpu ? "host" : "device");
  if (!points_to(param, tensor->view.dtype))
    gb_lua_fail(L, "%s takes a tensor of %s, not %s", what, gb_dtype_names[param->dtype],
                gb_tensor_describe(tensor).text);
  return (uintptr_t)tensor->view.data;
}

uint64_t gb_lua_word(lua_State *L, int index, const gb_param *param, const char *what) {
  if (param->kind == GB_PARAM_POINTER) return pointer_bits(L, index, param, what);
  if (param->kind == GB_PARAM_BOOL) {
    gb_lua_expect_type(L, index, LUA_TBOOLEAN, what);
    return (uint64_t)lua_toboolean(L, index);
  }
  uint64_t bits = gb_lua_bits(L, index, param->dtype, what);
  double number = lua_tonumber(L, index);
  if (isfinite(number) && !isfinite(gb_decode(param->dtype, bits)))
    gb_lua_fail(L, "%s is %g, which does not fit %s", what, number, gb_dtype_names[param->dtype]);
  return bits;
}

/* A tensor map, too, holds its tensor's address as one word. */
static void replace_address(unsigned char *data, size_t bytes, const gb_tensor *tensor,
                            uintptr_t now) {
  for (size_t at = 0; at + sizeof now <= bytes; at += sizeof now)
    if (memcmp(data + at, &tensor->view.data, sizeof now) == 0) memcpy(data + at, &now, sizeof now);
}

static void relocate(unsigned char *data, size_t bytes, const gb_tensor *tensor) {
  replace_address(data, bytes, tensor,
                  (uintptr_t)gb_device_locate(gb_tensor_device(tensor), tensor->view.data));
}

/* An address counts as the number of its tensor. */
static uint64_t struct_hash(lua_State *L, int index, gb_struct *value) {
  unsigned char *copy = memcpy(value->data + value->bytes, value->data, value->bytes);
  bool constant;
  for (int n = 1; gb_lua_push_struct_tensor(L, index, n, &constant); n++, lua_pop(L, 1))
    replace_address(copy, value->bytes, lua_touserdata(L, -1), (uintptr_t)n);
  return gb_hash(0, copy, value->bytes);
}

static void *struct_bytes(lua_State *L, int index, const gb_param *param, const char *what,
                          gb_arguments *arguments) {
  gb_struct *value = gb_lua_object(L, index, "gb.struct", what);
  if (param->bytes && value->bytes != param->bytes)
    gb_lua_fail(L, "%s has %zu bytes, but the struct given has %zu", what, param->bytes,
                value->bytes);
  arguments->hash = gb_random_bits(arguments->hash, struct_hash(L, index, value));
  unsigned char *passed = memcpy(value->data + value->bytes, value->data, value->bytes);
  bool constant;
  for (int n = 1; gb_lua_push_struct_tensor(L, index, n, &constant); n++, lua_pop(L, 1)) {
    const gb_tensor *tensor = gb_lua_tensor(L, -1, "a tensor in the struct");
    gb_lua_add_operand(L, &arguments->operands, tensor, constant);
    relocate(passed, value->bytes, tensor);
  }
  return passed;
}

static _Noreturn void wrong_count(lua_State *L, const char *function, const gb_signature *signature,
                                  int least, int wanted, int given) {
  gb_text *list = gb_lua_scoped_text(L);
  for (int i = 0; i < signature->count; i++)
    if (signature->params[i].kind != GB_PARAM_STREAM)
      gb_text_printf(list, "%s%s", list->length ? ", " : "",
                     gb_param_describe(&signature->params[i]).text);
  gb_lua_fail(L, "%s takes %s%d argument%s (%s), not %d", function,
              least < wanted ? lua_pushfstring(L, "%d to ", least) : "", wanted,
              wanted == 1 ? "" : "s", gb_text_get(list), given);
}

void gb_lua_arguments(lua_State *L, int first, const char *function, const gb_signature *signature,
                      gb_arguments *arguments) {
  gb_device *device = gb_script_of(L)->device;
  int least = 0, wanted = 0, given = lua_gettop(L) - first + 1;
  for (int i = 0; i < signature->count; i++) {
    if (signature->params[i].kind == GB_PARAM_STREAM) continue;
    wanted++;
    if (!signature->params[i].optional) least = wanted;
  }
  if (given < least || given > wanted) wrong_count(L, function, signature, least, wanted, given);
  arguments->count = signature->count;
  arguments->operands.count = 0;
  arguments->hash = 0;
  for (int i = 0, index = first; i < signature->count; i++) {
    const gb_param *param = &signature->params[i];
    arguments->pointers[i] = &arguments->words[i];
    if (param->kind == GB_PARAM_STREAM) {
      arguments->words[i] = device->gpu ? (uintptr_t)device->gpu->stream(device) : 0;
      continue;
    }
    if (index == first + given) {
      arguments->count = i;
      return;
    }
    char what[256];
    snprintf(what, sizeof what, "parameter %d of %.100s (%s)", i + 1, function,
             gb_param_describe(param).text);
    if (param->kind == GB_PARAM_STRUCT)
      arguments->pointers[i] = struct_bytes(L, index, param, what, arguments);
    else
      arguments->words[i] = gb_lua_word(L, index, param, what);
    if (lua_type(L, index) == LUA_TNUMBER || lua_isboolean(L, index))
      arguments->hash = gb_random_bits(arguments->hash + (uint64_t)i, arguments->words[i]);
    if (gb_lua_is_tensor(L, index)) {
      arguments->hash = gb_random_bits(arguments->hash, (uint64_t)i);
      gb_lua_add_operand(L, &arguments->operands, lua_touserdata(L, index), param->constant);
      relocate((unsigned char *)&arguments->words[i], sizeof(uint64_t), lua_touserdata(L, index));
    }
    index++;
  }
}

void gb_lua_signature(lua_State *L, int index, gb_signature *signature) {
  int64_t count = gb_lua_list(L, index, "the signature");
  if (count > GB_MAX_PARAMS)
    gb_lua_fail(L, "a signature has at most %d parameters, not %" PRId64, GB_MAX_PARAMS, count);
  signature->count = (int)count;
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    GB_TRY(L, gb_param_parse(gb_lua_text(L, -1, "each type of a signature"), &signature->params[i],
                             &err));
    if (signature->params[i].length)
      gb_lua_fail(L, "an array such as \"%s\" can only be a field of a struct",
                  lua_tostring(L, -1));
    lua_pop(L, 1);
  }
}
