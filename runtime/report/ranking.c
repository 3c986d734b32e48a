#include "runtime/report/ranking.h"

#include "runtime/case/record.h"
#include "runtime/suite/tune.h"

#include <math.h>

/* Results that do not say what a case was tuned by were tuned by the median. */
void gb_ranking_offer(gb_ranking *ranking, const json_t *record, int64_t at) {
  if (!gb_json_get_flag(record, "best") || gb_record_status(record) > GB_MISS) return;
  const json_t *tuned = json_object_get(record, "tuned");
  gb_objective objective = {tuned ? gb_json_get_text(tuned, "by") : "median",
                            gb_json_get_flag(tuned, "maximize")};
  double cost = gb_tuned_cost(objective, record);
  if (isnan(cost)) return;
  gb_list_push(&ranking->winners, (struct gb_ranked){cost, at});
  if (ranking->title.length) return;
  if (strcmp(objective.name, "median") == 0 && !objective.maximize)
    gb_text_add(&ranking->title, "the winners, fastest first");
  else
    gb_text_printf(&ranking->title, "the winners, %s %s first",
                   objective.maximize ? "highest" : "lowest", objective.name);
}

static int by_cost(const void *left, const void *right) {
  const struct gb_ranked *a = left, *b = right;
  if (a->cost != b->cost) return a->cost < b->cost ? -1 : 1;
  return (a->at > b->at) - (a->at < b->at);
}

void gb_ranking_sort(gb_ranking *ranking) {
  if (ranking->winners.count)
    qsort(ranking->winners.items, ranking->winners.count, sizeof *ranking->winners.items, by_cost);
}

void gb_ranking_free(gb_ranking *ranking) {
  gb_list_free(&ranking->winners);
  gb_text_free(&ranking->title);
}
