/* Finding a library's functions, and their types. */
#include "runtime/compile/library.h"

#include "runtime/compile/functions.h"
#include "runtime/compile/scan.h"
#include "runtime/core/hash.h"

#include <dlfcn.h>

_Static_assert((int)GB_MAX_PARAMS == GB_MOST_EXPORTED_PARAMS, "a signature holds any export");

/* NULL for what C's calling convention cannot be told of. */
static ffi_type *type_of(const gb_param *param) {
  static ffi_type *const scalars[GB_DTYPE_COUNT] = {
      [GB_F64] = &ffi_type_double, [GB_F32] = &ffi_type_float,  [GB_I64] = &ffi_type_sint64,
      [GB_I32] = &ffi_type_sint32, [GB_I16] = &ffi_type_sint16, [GB_I8] = &ffi_type_sint8,
      [GB_U64] = &ffi_type_uint64, [GB_U32] = &ffi_type_uint32, [GB_U16] = &ffi_type_uint16,
      [GB_U8] = &ffi_type_uint8,   [GB_BOOL] = &ffi_type_uint8};
  if (param->kind == GB_PARAM_POINTER || param->kind == GB_PARAM_STREAM) return &ffi_type_pointer;
  return param->kind == GB_PARAM_STRUCT ? NULL : scalars[param->dtype];
}

static bool parse_result(gb_library_function *function, const char *returns, gb_error *err) {
  gb_param *result = &function->result;
  function->returns = GB_RETURNS_NOTHING;
  if (strcmp(returns, "void") == 0) return true;
  function->returns = strcmp(returns, "cuda_error") == 0 ? GB_RETURNS_CUDA_ERROR : GB_RETURNS_VALUE;
  if (!gb_param_parse(function->returns == GB_RETURNS_VALUE ? returns : "i32", result, err))
    return false;
  return (result->kind <= GB_PARAM_BOOL && !result->length && type_of(result)) ||
         gb_fail(err, "a function returns void, cuda_error, bool, an integer, f32 or f64, not %s",
                 returns);
}

static void start_binding(gb_library_function *function, const gb_library *library,
                          const char *name) {
  function->library = *library;
  function->hash = gb_hash_text(library->hash, name);
  snprintf(function->name, sizeof function->name, "%s", name);
}

bool gb_library_bind(gb_library_function *function, const gb_library *library, const char *name,
                     const char *returns, gb_error *err) {
  start_binding(function, library, name);
  *(void **)&function->address = library->handle ? dlsym(library->handle, name) : NULL;
  if (library->handle && !function->address)
    return gb_fail(err,
                   "the library has no function '%s' (in C++, declare it extern \"C\", or leave "
                   "the signature out)",
                   name);
  const gb_signature *signature = &function->signature;
  for (int i = 0; i < signature->count; i++) {
    function->types[i] = type_of(&signature->params[i]);
    if (!function->types[i])
      return gb_fail(
          err, "parameter %d of %s: a library function cannot take %s by value; pass a pointer",
          i + 1, name, gb_param_describe(&signature->params[i]).text);
  }
  if (!parse_result(function, returns, err)) return false;
  ffi_type *result =
      function->returns == GB_RETURNS_NOTHING ? &ffi_type_void : type_of(&function->result);
  return ffi_prep_cif(&function->call, FFI_DEFAULT_ABI, (unsigned)signature->count, result,
                      function->types) == FFI_OK ||
         gb_fail(err, "libffi cannot call %s", name);
}

/* One that is only built ahead is not loaded, so what it has is a guess. */
bool gb_library_exports(const gb_library *library, const gb_source *source, const char *name) {
  if (library->handle) return dlsym(library->handle, gb_function_symbol_of(name).text);
  gb_strings names = {0};
  gb_functions_find(source, &names);
  gb_strings_extend(&names, &source->functions);
  bool found = gb_strings_find(&names, name) >= 0;
  gb_strings_free(&names);
  return found;
}

static bool read_parameter(gb_library_function *function, int index, gb_error *err) {
  unsigned long long code = function->exported.codes[index];
  gb_param *param = &function->signature.params[index];
  if (code == GB_CODE_STREAM)
    *param = (gb_param){GB_PARAM_STREAM, .bytes = sizeof(void *)};
  else if (!gb_param_from_code(code & ~GB_CODE_REFERENCE, param, err))
    return false;
  param->host = param->reference = code & GB_CODE_REFERENCE;
  param->anywhere = !param->host;
  param->optional = function->exported.thunks[index];
  return true;
}

static bool read_result(gb_library_function *function, gb_error *err) {
  unsigned long long code = function->exported.result;
  if (code == GB_CODE_NONE || code == GB_CODE_CUDA_ERROR)
    return parse_result(function, code ? "cuda_error" : "void", err);
  if (!gb_param_from_code(code, &function->result, err)) return false;
  function->returns =
      function->result.kind <= GB_PARAM_BOOL ? GB_RETURNS_VALUE : GB_RETURNS_NOTHING;
  return true;
}

/* A parameter that no Lua value can stand for ends the list, if it has a default. */
static bool read_signature(gb_library_function *function, const gb_strings *names, gb_error *err) {
  const gb_export *exported = &function->exported;
  gb_signature *signature = &function->signature;
  int usable = 0;
  if (exported->count > GB_MAX_PARAMS)
    return gb_fail(err, "%s has %d parameters, and at most %d can be passed", function->name,
                   exported->count, GB_MAX_PARAMS);
  for (; usable < exported->count && exported->codes[usable] != GB_CODE_NONE; usable++)
    if (!read_parameter(function, usable, err)) return false;
  signature->count = exported->count;
  gb_signature_name(signature, names);
  signature->count = usable;
  if (exported->thunks[usable]) return true;
  if (usable == exported->count)
    return gb_fail(err, "%s cannot be called with copies of its arguments", function->name);
  const char *name = signature->params[usable].name;
  return gb_fail(err,
                 "parameter %d of %s%s%s%s is no number, pointer, stream or plain struct, so a "
                 "script cannot pass it",
                 usable + 1, function->name, *name ? " (" : "", name, *name ? ")" : "");
}

bool gb_library_bind_export(gb_library_function *function, const gb_library *library,
                            const gb_source *source, const char *name, gb_error *err) {
  start_binding(function, library, name);
  void (*describe)(gb_export *);
  *(void **)&describe = dlsym(library->handle, gb_function_symbol_of(name).text);
  if (!describe) return gb_fail(err, "%s was built without its function '%s'", source->path, name);
  describe(&function->exported);
  gb_strings names = {0};
  gb_scan_function_parameters(gb_text_get(&source->text), name, &names);
  bool ok = read_signature(function, &names, err) && read_result(function, err);
  gb_strings_free(&names);
  return ok;
}
