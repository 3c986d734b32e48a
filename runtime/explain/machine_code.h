/* A kernel's instructions: what each one is, its source line, and what it did. */
#pragma once

#include "runtime/device/profile.h"
#include "runtime/explain/source.h"

// clang-format off
/* The kinds of instruction. A copy is between global and shared memory, and a division is any part
 * of the code for an integer's quotient or remainder. */
#define GB_OPERATIONS(X)                                                                           \
  X(OTHER_WORK, "other") X(GLOBAL_LOAD, "global_load") X(GLOBAL_STORE, "global_store")             \
  X(ASYNC_COPY, "async_copy") X(BULK_COPY, "bulk_copy") X(LOCAL_ACCESS, "local_access")            \
  X(SHARED_LOAD, "shared_load") X(SHARED_STORE, "shared_store") X(ATOMIC, "atomic")                \
  X(BARRIER, "barrier") X(SHARED_ATOMIC, "shared_atomic") X(FLOAT_MATH, "float") \
  X(F64_MATH, "f64") X(TENSOR_MATH, "tensor") X(SPECIAL_MATH, "special") X(DIVISION, "division")
// clang-format on

#define GB_OPERATION_CONSTANT(constant, name) GB_##constant,
typedef enum { GB_OPERATIONS(GB_OPERATION_CONSTANT) GB_OPERATION_COUNT } gb_operation;
extern const char *const gb_operation_names[GB_OPERATION_COUNT];

/* `file` is an index into the code's files, or -1 for none. */
typedef struct {
  int file, line;
} gb_place;

typedef struct {
  char *text;
  gb_operation operation;
  int bytes;       /* that a thread loads or stores */
  int target;      /* the instruction that it branches to, or -1 */
  unsigned sets;   /* the bit of the scoreboard that is set until its result has come */
  unsigned awaits; /* the scoreboards that must be clear before it is issued */
  gb_place place;  /* the innermost of the user's frames, or else the outermost of all */
  /* The outermost and the innermost of the frames within that one. With none, both are `place`. */
  gb_place inlined[2];
  gb_instruction_profile profile;

  /* gb_code_weigh sets this. It is in proportion to how often warps executed the instruction. */
  double weight;
  /* gb_follow_waits sets the rest. */
  int awaited;     /* the load or barrier that it mostly waits for, or -1 */
  double blamed;   /* the samples of others that waited for it */
  int in_flight;   /* the bytes of a thread's loads that are on their way when it waits for one */
  bool feeds_loop; /* it is in a loop that both loads from global memory and does much arithmetic */
} gb_instruction;

static inline bool gb_reads_global(const gb_instruction *instruction) {
  return instruction->operation == GB_GLOBAL_LOAD || instruction->operation == GB_ASYNC_COPY;
}

/* It starts zeroed, and its owner calls gb_code_free. */
typedef struct {
  GB_LIST(gb_instruction) instructions; /* by address */
  gb_source_files files;
} gb_code;

/* From nvdisasm's output for the kernel with that hash. */
void gb_code_read(gb_code *code, const char *disassembly, uint64_t code_hash);
/* Gives each instruction its profile and its weight. Without a profile they all weigh the same. */
void gb_code_weigh(gb_code *code, const gb_kernel_profile *profile);
/* Appends a line for each instruction. */
void gb_code_list(const gb_code *code, gb_text *listing);
void gb_code_free(gb_code *code);
