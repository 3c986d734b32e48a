/* The table of command-line options, which parsing and --help both read. */
#pragma once

#include "runtime/cli/options.h"

typedef struct gb_flag {
  const char *name;
  char letter;
  const char
      *value; /* as --help names it; NULL if it takes none, and in brackets if it may be left out */
  const char *help; /* NULL for an alias, or an option that only gbrun passes */
  bool (*set)(gb_options *options, const struct gb_flag *flag, const char *text, gb_error *err);
  size_t offset;  /* of the option's field, for the setters that serve many */
  unsigned verbs; /* a bit for each verb that takes it */
  /* SHAPING options must be the same for a run to be resumed or merged. SETTING_UP ones must too,
   * and are also passed to a sanitizer's run. PICKING ones choose single cases. */
  enum { GB_INCIDENTAL, GB_SHAPING, GB_SETTING_UP, GB_PICKING } effect;
  const char *heading; /* of the section of --help that it starts */
} gb_flag;

enum { GB_MAX_FLAGS = 96 };

/* It ends with a NULL name. */
const gb_flag *gb_flags(void);
