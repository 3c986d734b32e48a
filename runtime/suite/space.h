/* A benchmark as spaces to search. A group is one combination of the axes that are not tuned, and
 * the tuned ones are its dimensions. Groups are numbered as cases are. */
#pragma once

#include "runtime/search/search.h"
#include "runtime/suite/script.h"

/* Fails for a zipped axis that is tuned only in part. */
bool gb_space_check(const gb_bench *bench, gb_error *err);
int64_t gb_space_groups(const gb_bench *bench);
int64_t gb_space_group_of(const gb_case *c);
/* A case whose `where` fails is kept, so that it reports the error. */
bool gb_space_keeps(const gb_script_host *host, gb_script *script, const gb_bench *bench,
                    int64_t index);

/* The search of one group, which knows cases by their index. The owner sets the fields up to
 * `group` and zeroes the rest. It must not move while it is open. */
typedef struct {
  const gb_script_host *host;
  gb_script *script;
  const gb_bench *bench;
  int64_t group;
  gb_space space;
  gb_search *search;
} gb_group_search;

/* It starts from those of the other groups' `winners` that are nearest. */
void gb_group_search_open(gb_group_search *s, uint64_t seed, const int64_t *winners, size_t count);
void gb_group_search_tell(gb_group_search *s, int64_t index, double cost);
/* As gb_search_next. */
size_t gb_group_search_next(gb_group_search *s, int64_t *indices, size_t most);
void gb_group_search_close(gb_group_search *s);
