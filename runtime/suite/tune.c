#include "runtime/suite/tune.h"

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

void gb_tuning_add(gb_tuning *tuning, const json_t *record, int64_t position, int64_t at) {
  if (!gb_tuned_measurement(record)) return;
  double seconds = gb_json_get_number(gb_tuned_measurement(record), "median");
  gb_leaders *group = gb_tuning_group(tuning, record);
  size_t place = group->count;
  for (; place && group->items[place - 1].seconds > seconds; place--)
    if (place < GB_LEADERS) group->items[place] = group->items[place - 1];
  if (place < GB_LEADERS) group->items[place] = (struct gb_leader){seconds, position, at};
  if (group->count < GB_LEADERS) group->count++;
}

size_t gb_leaders_in_contention(const gb_leaders *leaders) {
  size_t count = 1;
  while (count < leaders->count &&
         leaders->items[count].seconds <= 1.25 * leaders->items[0].seconds)
    count++;
  return count;
}

size_t gb_rematch_winner(const json_t *summaries) {
  size_t winner = 0;
  for (size_t i = 1; i < json_array_size(summaries); i++)
    if (gb_json_get_number(json_array_get(summaries, i), "speedup") >
        gb_json_get_number(json_array_get(summaries, winner), "speedup"))
      winner = i;
  return winner;
}

void gb_tuning_free(gb_tuning *tuning) {
  json_decref(tuning->numbers);
  free(tuning->groups.items);
}
