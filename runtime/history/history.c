#include "runtime/history/history.h"

#include "runtime/core/hash.h"

#include <time.h>

const char *gb_track_name(const gb_history_track *track, int part) {
  const char *name = track->key;
  while (part--) name += strlen(name) + 1;
  return name;
}

/* A slot holds the number of a track from 1, or 0 if it is free. */
static size_t *slot_for(const gb_history *history, const char *key, size_t length) {
  for (size_t at = gb_hash(0, key, length);; at++) {
    size_t *slot = &history->slots[at & (history->slot_count - 1)];
    if (!*slot) return slot;
    const gb_history_track *track = &history->tracks.items[*slot - 1];
    if (track->key_length == length && memcmp(track->key, key, length) == 0) return slot;
  }
}

static void make_room(gb_history *history) {
  if (2 * history->tracks.count < history->slot_count) return;
  free(history->slots);
  history->slot_count = history->slot_count ? 2 * history->slot_count : 64;
  history->slots = gb_alloc(history->slot_count, sizeof(size_t));
  for (size_t i = 0; i < history->tracks.count; i++)
    *slot_for(history, history->tracks.items[i].key, history->tracks.items[i].key_length) = i + 1;
}

static gb_history_track *track_for(gb_history *history, const gb_text *key) {
  make_room(history);
  size_t *slot = slot_for(history, key->data, key->length);
  if (!*slot) {
    if (gb_strings_find(&history->devices, key->data) < 0)
      gb_strings_add(&history->devices, key->data);
    gb_list_push(&history->tracks,
                 (gb_history_track){memcpy(gb_alloc(key->length, 1), key->data, key->length),
                                    key->length,
                                    (size_t)gb_strings_find(&history->devices, key->data)});
    *slot = history->tracks.count;
  }
  return &history->tracks.items[*slot - 1];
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
  gb_list_push(&history->files,
               (gb_history_file){gb_strdup(path), gb_strdup(gb_text_get(&medians->commit)),
                                 gb_strdup(started), time_of(started, modified), medians->is_shard,
                                 .id = id});
  gb_text key = {0};
  for (size_t i = 0; i < medians->list.count; i++) {
    const gb_named_median *median = &medians->list.items[i];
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
  for (size_t i = 0; i < history->files.count; i++) {
    free(history->files.items[i].path);
    free(history->files.items[i].commit);
    free(history->files.items[i].started);
  }
  for (size_t i = 0; i < history->tracks.count; i++) {
    gb_history_track *track = &history->tracks.items[i];
    free(track->key);
    free(track->points.items);
    free(track->trend.segments.items);
    free(track->shifts.items);
  }
  free(history->files.items);
  free(history->tracks.items);
  free(history->slots);
  gb_strings_free(&history->bad_paths);
  gb_strings_free(&history->bad_reasons);
  gb_strings_free(&history->devices);
  *history = (gb_history){0};
}
