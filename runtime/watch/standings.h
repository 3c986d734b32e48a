/* Each measurement against the last good run of a watch, and against the best so far. */
#pragma once

#include "runtime/core/json.h"

/* Adds the two changes to the records of a case, and keeps its times in `standings`, an object. A
 * case that failed leaves that as it was. */
void gb_standings_add(json_t *standings, json_t *record);
