#include <stdlib.h>
#include <string.h>

#define COST 64
#define EXPORT
#define INLINE static inline
#define STREAM void *
#define EACH(name, ...)                                                                  \
  static void name(const float *x, float *mid, float *out, int n, int k, void *stream) { \
    for (int i = 0; i < n; i++) {                                                        \
      __VA_ARGS__;                                                                       \
    }                                                                                    \
  }

static float *allocate(int count) { return calloc((size_t)count, sizeof(float)); }
static void fetch(void *to, const void *from, size_t bytes, void *stream) {
  memcpy(to, from, bytes);
}

#include "rivals.h"
