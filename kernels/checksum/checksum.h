/* What the checksum's launcher and its kernel share. */
#pragma once

#include "runtime/core/element.h"

enum { GB_CHECKSUM_THREADS = 512 };

/* One byte's share of the weighted sum of words. */
GB_SHARED uint32_t gb_checksum_byte(const uint8_t *data, int64_t at) {
  return ((uint32_t)data[at] << 8 * (at % 4)) * (uint32_t)(at / 4 + 1);
}

GB_SHARED uint32_t gb_checksum_last_bytes(const uint8_t *data, int64_t size) {
  uint32_t value = 0;
  for (int64_t back = 1; back <= 4 && back <= size; back++) value = value << 8 | data[size - back];
  return value;
}
