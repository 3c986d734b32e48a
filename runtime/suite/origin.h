/* Where and when results were made. */
#pragma once

#include "runtime/core/json.h"

/* Adds this version, the time, the machine, and the commit of `folder` if git knows one. */
void gb_add_origin(json_t *header, const char *folder);
