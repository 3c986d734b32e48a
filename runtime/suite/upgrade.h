/* Earlier releases said some things only in their messages or options. These add the fields that
 * say them now, before such results are judged again. They leave newer results as they are. */
#pragma once

#include "runtime/core/json.h"

void gb_upgrade_record(json_t *record);
void gb_upgrade_header(json_t *header);
