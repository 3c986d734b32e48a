#include "runtime/compile/signature.h"

#include "runtime/core/dtype.h"
#include "runtime/core/names.h"
#include "runtime/core/text.h"

#include <stdio.h>
#include <string.h>

/* Moves past `token`, and the spaces after it, if it comes next. */
static bool take(const char **at, const char *token) {
  if (!gb_starts_with(*at, token)) return false;
  *at += strlen(token);
  *at += strspn(*at, " ");
  return true;
}

static bool parse_base(const char *word, gb_param *param, gb_error *err) {
  static const char *const words[] = {"bool", "void", "struct", "tensor_map", "stream", NULL};
  static const gb_param meanings[] = {{GB_PARAM_BOOL, GB_BOOL, .bytes = 1},
                                      {GB_PARAM_SCALAR, .any_dtype = true},
                                      {.kind = GB_PARAM_STRUCT},
                                      {GB_PARAM_STRUCT, .bytes = 128},
                                      {GB_PARAM_STREAM, .bytes = sizeof(void *)}};
  int index = gb_name_index(words, word);
  if (index >= 0)
    *param = meanings[index];
  else if (gb_name_choose("type", gb_dtype_names, word, &index, err))
    *param = (gb_param){GB_PARAM_SCALAR, index, .bytes = (size_t)gb_dtype_bytes(index)};
  return index >= 0;
}

static bool parse(const char *at, gb_param *param, gb_error *err) {
  bool host = false, constant = false;
  for (take(&at, "");;) {
    if (take(&at, "host "))
      host = true;
    else if (take(&at, "const "))
      constant = true;
    else
      break;
  }
  char word[32];
  snprintf(word, sizeof word, "%.*s", (int)strcspn(at, " *["), at);
  if (!parse_base(word, param, err)) return false;
  take(&at, word);
  if (take(&at, "*")) {
    bool any = param->any_dtype || param->kind >= GB_PARAM_STRUCT;
    *param =
        (gb_param){GB_PARAM_POINTER, param->dtype, any, constant, host, .bytes = sizeof(void *)};
  } else if (host || param->any_dtype) {
    return gb_fail(err, "only a pointer can be '%s'", host ? "host" : "void");
  }
  if (param->kind == GB_PARAM_SCALAR && gb_is_pair(param->dtype))
    return gb_fail(err, "pass %s by pointer, or as a struct of its parts",
                   gb_dtype_names[param->dtype]);
  if (take(&at, "[")) {
    char *end;
    long length = strtol(at, &end, 10);
    at = end;
    if (length < 1 || length > GB_MAX_PARAM_BYTES || !take(&at, "]"))
      return gb_fail(err, "an array has a length from 1 to %d", GB_MAX_PARAM_BYTES);
    param->length = (int)length;
  }
  return !*at || gb_fail(err, "'%.40s' was not expected", at);
}

bool gb_param_parse(const char *text, gb_param *param, gb_error *err) {
  return parse(text, param, err) || gb_fail_within(err, "in \"%.100s\": ", text);
}

bool gb_param_from_code(unsigned long long code, gb_param *param, gb_error *err) {
  unsigned long long dtype = code >> 3 & 31;
  if (dtype > GB_DTYPE_COUNT)
    return gb_fail(err, "the compiler gave a parameter code that is not known");
  *param = (gb_param){code & 3, dtype ? (gb_dtype)(dtype - 1) : GB_U8, !dtype, code >> 2 & 1,
                      .bytes = code >> 8};
  /* A float4 or a rare float passed by value is a struct to its caller. */
  if (param->kind == GB_PARAM_SCALAR &&
      (gb_is_rare(param->dtype) || param->bytes != (size_t)gb_dtype_bytes(param->dtype)))
    param->kind = GB_PARAM_STRUCT;
  return true;
}

void gb_signature_name(gb_signature *signature, const gb_strings *names) {
  for (int i = 0; names->count == (size_t)signature->count && i < signature->count; i++)
    snprintf(signature->params[i].name, sizeof signature->params[i].name, "%s", names->items[i]);
}

bool gb_signature_from_probe(const char *probe, gb_signature *signature, gb_error *err) {
  signature->count = 0;
  for (const char *at = probe; (at = strstr(at, "Ly")); at += 2, signature->count++) {
    if (signature->count == GB_MAX_PARAMS)
      return gb_fail(err, "a kernel may have at most %d parameters", GB_MAX_PARAMS);
    if (!gb_param_from_code(strtoull(at + 2, NULL, 10), &signature->params[signature->count], err))
      return false;
  }
  return true;
}

gb_param_text gb_param_describe(const gb_param *param) {
  static const char *const kinds[] = {
      [GB_PARAM_BOOL] = "bool", [GB_PARAM_STRUCT] = "struct", [GB_PARAM_STREAM] = "stream"};
  const char *base = kinds[param->kind];
  if (!base) base = param->any_dtype ? "void" : gb_dtype_names[param->dtype];
  gb_param_text out;
  snprintf(out.text, sizeof out.text, "%s%s%s%s%s%s", param->host ? "host " : "",
           param->constant ? "const " : "", base, param->kind == GB_PARAM_POINTER ? "*" : "",
           *param->name ? " " : "", param->name);
  return out;
}
