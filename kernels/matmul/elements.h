/* What is passed to the kernels that take C an element at a time. */
#pragma once

#include "kernels/matmul/output.h"
#include "kernels/matmul/problem.h"

enum { GB_ELEMENTS_THREADS = 256 };

/* The products that a thread asks for at once, where a block shares an element. */
enum { GB_DOT_AT_ONCE = 6 };

typedef struct {
  uint32_t count;
  uint64_t by_m, by_n; /* reciprocals */
  gb_output c;
} gb_elements;

static inline gb_elements gb_elements_of(int64_t batch, gb_output c) {
  gb_elements all = {(uint32_t)(batch * c.m * c.n), gb_reciprocal((uint64_t)c.m),
                     gb_reciprocal((uint64_t)c.n), c};
  return all;
}

/* In elements. */
typedef struct {
  const char *data;
  int64_t row_stride, k_stride, batch_stride;
} gb_dot_operand;

static inline gb_dot_operand gb_dot_operand_of(const gb_operand *operand) {
  gb_dot_operand dot = {operand->data, operand->row.stride, operand->column.stride,
                        operand->batch_stride};
  return dot;
}
