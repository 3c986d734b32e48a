/* Earlier releases said some things only in their messages. These add the fields that say them now,
 * so that nothing else has to read a sentence. They leave newer results as they are. */
#pragma once

#include "runtime/core/json.h"

void gb_upgrade_record(json_t *record);
void gb_upgrade_header(json_t *header);
