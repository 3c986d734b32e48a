#include "runtime/suite/tune.h"

#include <math.h>

gb_leaders *gb_tuning_group(gb_tuning *tuning, const json_t *record) {
  json_t *others = json_copy(json_object_get(record, "params"));
  for (size_t i = 0; i < json_array_size(tuning->axes); i++)
    json_object_del(others, json_string_value(json_array_get(tuning->axes, i)));
  gb_text key = {0};
  gb_json_dump(&key, others);
  json_decref(others);
  if (!tuning->numbers) tuning->numbers = json_object();
  if (!json_object_get(tuning->numbers, gb_text_get(&key))) {
    gb_json_set_integer(tuning->numbers, gb_text_get(&key), (int64_t)tuning->groups.count);
    gb_list_push(&tuning->groups, (gb_leaders){0});
  }
  gb_leaders *group =
      &tuning->groups.items[gb_json_get_integer(tuning->numbers, gb_text_get(&key))];
  gb_text_free(&key);
  return group;
}

json_t *gb_tuned_measurement(const json_t *record) {
  const json_t *measurements = json_object_get(record, "measurements");
  return json_array_get(measurements,
                        json_object_get(json_array_get(measurements, 0), "speedup") ? 1 : 0);
}

static double cost_in(gb_objective objective, const json_t *owner) {
  double value = gb_json_get_number(owner, objective.name ? objective.name : "median");
  return objective.maximize ? -value : value;
}

double gb_measurement_cost(gb_objective objective, const json_t *measurement) {
  double cost = cost_in(objective, measurement);
  return isnan(cost) ? cost_in(objective, json_object_get(measurement, "counters")) : cost;
}

double gb_tuned_cost(gb_objective objective, const json_t *record) {
  double cost = objective.name ? cost_in(objective, json_object_get(record, "records")) : NAN;
  return isnan(cost) ? gb_measurement_cost(objective, gb_tuned_measurement(record)) : cost;
}

void gb_tuning_add(gb_tuning *tuning, const json_t *record, int64_t position, int64_t at) {
  double cost = gb_tuned_cost(tuning->objective, record);
  if (isnan(cost)) return;
  gb_leaders *group = gb_tuning_group(tuning, record);
  size_t place = group->count;
  for (; place && group->items[place - 1].cost > cost; place--)
    if (place < GB_LEADERS) group->items[place] = group->items[place - 1];
  if (place < GB_LEADERS) group->items[place] = (struct gb_leader){cost, position, at};
  if (group->count < GB_LEADERS) group->count++;
}

size_t gb_leaders_in_contention(const gb_leaders *leaders) {
  size_t count = 1;
  while (count < leaders->count &&
         leaders->items[count].cost <= leaders->items[0].cost + 0.25 * fabs(leaders->items[0].cost))
    count++;
  return count;
}

void gb_tuning_free(gb_tuning *tuning) {
  json_decref(tuning->numbers);
  free(tuning->groups.items);
}
