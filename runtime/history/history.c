#include "runtime/history/history.h"

#include <time.h>

const char *gb_track_name(const gb_history_track *track, int part) {
  const char *name = track->key;
  while (part--) name += strlen(name) + 1;
  return name;
}

static gb_history_track *track_for(gb_history *history, const gb_text *key) {
  const json_t *known = json_object_getn(history->positions, key->data, key->length);
  if (known) return &history->tracks.items[json_integer_value(known)];
  if (!history->positions) history->positions = json_object();
  json_object_setn_new_nocheck(history->positions, key->data, key->length,
                               json_integer((json_int_t)history->tracks.count));
  if (gb_strings_find(&history->devices, key->data) < 0)
    gb_strings_add(&history->devices, key->data);
  gb_list_push(&history->tracks,
               (gb_history_track){memcpy(gb_alloc(key->length, 1), key->data, key->length),
                                  (size_t)gb_strings_find(&history->devices, key->data)});
  return &history->tracks.items[history->tracks.count - 1];
}

static double time_of(const char *started, double otherwise) {
  struct tm date = {0}, zone = {0};
  char *rest = strptime(started, "%Y-%m-%dT%H:%M:%S", &date);
  if (!rest) return otherwise;
  double fraction = *rest == '.' ? strtod(rest, &rest) : 0;
  strptime(rest, "%z", &zone);
  return (double)(timegm(&date) - zone.tm_gmtoff) + fraction;
}

void gb_history_add(gb_history *history, const char *path, double modified,
                    const gb_medians *medians) {
  size_t id = history->files.count;
  const char *started = gb_text_get(&medians->started);
  gb_history_request request = medians->request;
  request.scripts = (gb_strings){0};
  gb_strings_extend(&request.scripts, &medians->request.scripts);
  gb_list_push(&history->files,
               (gb_history_file){gb_strdup(path), gb_strdup(gb_text_get(&medians->commit)),
                                 gb_strdup(started), time_of(started, modified), medians->is_shard,
                                 request, id});
  gb_text key = {0};
  GB_EACH (median, medians->list) {
    const char *device = medians->devices.items[median->device];
    gb_text_truncate(&key, 0);
    gb_text_put(&key, device, strlen(device) + 1);
    gb_text_put(&key, medians->names.data + median->at, median->length);
    gb_history_track *track = track_for(history, &key);
    gb_list_push(&track->points, (gb_history_point){id, median->seconds});
  }
  gb_text_free(&key);
}

void gb_history_pass_over(gb_history *history, const char *path, const char *reason) {
  gb_strings_add(&history->bad_paths, path);
  gb_strings_add(&history->bad_reasons, reason);
}

void gb_history_free(gb_history *history) {
  GB_EACH (file, history->files) {
    free(file->path);
    free(file->commit);
    free(file->started);
    gb_strings_free(&file->request.scripts);
  }
  GB_EACH (track, history->tracks) {
    free(track->key);
    free(track->points.items);
    free(track->trend.segments.items);
    free(track->shifts.items);
  }
  free(history->files.items);
  free(history->tracks.items);
  json_decref(history->positions);
  gb_strings_free(&history->bad_paths);
  gb_strings_free(&history->bad_reasons);
  gb_strings_free(&history->devices);
  *history = (gb_history){0};
}
