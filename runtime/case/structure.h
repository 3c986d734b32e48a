/* What a look at some of a tensor's elements shows. */
#pragma once

#include "runtime/tensor/access.h"

enum { GB_QUANTILES = 2048 };

typedef struct {
  /* Rising. Zeros, ones, masks and what is not finite are left out. */
  double quantiles[GB_QUANTILES];
  int count;
  double masks;    /* every mask value is at least this in magnitude */
  bool is_noise;   /* it is floats, and shows none of the structure that a kernel may rely on */
  bool can_rotate; /* along its first dimension, and keep the structure that it shows */
} gb_structure;

/* The tensor is compact, and not empty. */
bool gb_find_structure(gb_heap *heap, const gb_tensor *tensor, gb_structure *found, gb_error *err);
