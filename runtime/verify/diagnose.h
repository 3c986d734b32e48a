/* What is said and kept of a wrong output, beyond its worst element. */
#pragma once

#include "runtime/verify/workload.h"

struct gb_picture {
  char *of; /* the message of its failure */
  json_t *heat_map;
};

/* What one case's wrong outputs have left. It starts zeroed, but for `folder`. */
typedef struct gb_inquest {
  const char *folder;          /* in which to keep their tensors, or NULL */
  const gb_workload *workload; /* whose check is running, or NULL */
  char *staging;               /* a folder of those so far */
  gb_error trouble;            /* in keeping them, if its message is not empty */
  GB_LIST(struct gb_picture) pictures;
} gb_inquest;

/* Says whose check is running, and returns whose was. */
const gb_workload *gb_inquest_attend(gb_heap *heap, const gb_workload *workload);
/* Adds the pattern to the message of an output that has just failed, and tells the heap's inquest
 * if it has one. It does nothing while the heap expects failures. */
void gb_inquire(gb_heap *heap, const gb_expectation *expectation, gb_error *wrong);
/* Adds a line to a wrong answer's message. */
void gb_add_pattern(gb_error *wrong, const char *pattern);

/* At the end of a case, whose `message` is NULL unless it is wrong: adds "heat_maps" and "kept" to
 * its record, and frees the inquest. */
void gb_inquest_close(gb_inquest *inquest, const char *message, json_t *record);

/* keep.c */
bool gb_keep_tensors(gb_inquest *inquest, gb_heap *heap, const gb_expectation *expectation,
                     gb_error *err);
/* Gives the staged folder the record's name. The caller frees that path. */
char *gb_publish_kept(const gb_inquest *inquest, const json_t *record, gb_error *err);
