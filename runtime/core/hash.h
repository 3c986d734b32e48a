/* Hashes for seeds, cache keys and fingerprints. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static inline uint64_t gb_hash(uint64_t seed, const void *bytes, size_t length) {
  return XXH3_64bits_withSeed(bytes, length, seed);
}

static inline uint64_t gb_hash_text(uint64_t seed, const char *text) {
  return gb_hash(seed, text, strlen(text));
}

typedef struct {
  char text[17];
} gb_hex;

static inline gb_hex gb_hash_hex(uint64_t hash) {
  gb_hex hex;
  snprintf(hex.text, sizeof hex.text, "%016" PRIx64, hash);
  return hex;
}
