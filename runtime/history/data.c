/* A history as JSON, and the page that draws that JSON. Tracks are written one at a time. */
#include "runtime/history/history.h"

extern const gb_embedded gb_page_page_html, gb_page_page_css, gb_page_dom_js, gb_page_charts_js,
    gb_page_history_js;

static json_t *text_or_null(const char *text) { return *text ? gb_json_text(text) : json_null(); }

static json_t *file_data(const gb_history_file *file) {
  return json_pack("{so so so sb}", "path", gb_json_text(file->path), "commit",
                   text_or_null(file->commit), "started", text_or_null(file->started), "in_git",
                   file->rank > 0);
}

static json_t *place_data(const gb_history *history, const gb_history_track *track, size_t point,
                          double level) {
  const gb_history_file *file = &history->files.items[track->points.items[point].file];
  return json_pack("{sI so so so}", "index", (json_int_t)point, "commit",
                   text_or_null(file->commit), "file", gb_json_text(file->path), "level",
                   gb_json_number(exp(level)));
}

static json_t *shift_data(const gb_history *history, const gb_history_track *track,
                          const gb_shift *shift) {
  return json_pack("{ss so ss so so}", "kind", shift->is_drift ? "drift" : "step", "change",
                   gb_json_number(expm1(shift->size)), "state",
                   gb_standing_names[gb_standing_of(track, shift)], "before",
                   place_data(history, track, shift->from, shift->before), "after",
                   place_data(history, track, shift->to, shift->before + shift->size));
}

static json_t *segment_data(const gb_segment *segment) {
  size_t last = segment->to - 1;
  return json_pack("{sI sI so so}", "first", (json_int_t)segment->from, "last", (json_int_t)last,
                   "start", gb_json_number(exp(gb_segment_at(segment, (double)segment->from))),
                   "end", gb_json_number(exp(gb_segment_at(segment, (double)last))));
}

static json_t *track_data(const gb_history *history, const gb_history_track *track) {
  static const char *const parts[] = {"device", "script", "id", "name", "mode", "timer"};
  json_t *data = json_object();
  for (int i = 0; i < GB_NAME_PARTS; i++) gb_json_set_text(data, parts[i], gb_track_name(track, i));
  gb_json_set_text(data, "state", gb_standing_names[track->standing]);
  gb_json_set_number(data, "noise", track->trend.noise);
  if (track->unconfirmed > 0) gb_json_set_number(data, "unconfirmed", expm1(track->unconfirmed));
  json_object_set_new(data, "changes", json_array());
  GB_EACH (shift, track->shifts) gb_json_push(data, "changes", shift_data(history, track, shift));
  GB_EACH (segment, track->trend.segments) gb_json_push(data, "trend", segment_data(segment));
  GB_EACH (point, track->points) {
    gb_json_push(data, "files", json_integer((json_int_t)point->file));
    gb_json_push(data, "medians", gb_json_number(point->seconds));
  }
  return data;
}

void gb_history_write_json(FILE *out, const gb_history *history) {
  fprintf(out, "{\"history_format\":%d,\"recent\":%lld,\"standing\":%zu", GB_HISTORY_FORMAT,
          (long long)history->recent, history->standing);
  gb_write_page_data(out, ",\"tolerance\":", gb_json_number(history->tolerance));
  fputs(",\n\"passed_over\":[", out);
  for (size_t i = 0; i < history->bad_paths.count; i++)
    gb_write_page_data(out, i ? ",\n" : "\n",
                       json_pack("{so so}", "path", gb_json_text(history->bad_paths.items[i]),
                                 "reason", gb_json_text(history->bad_reasons.items[i])));
  fputs("],\n\"files\":[", out);
  for (size_t i = 0; i < history->files.count; i++)
    gb_write_page_data(out, i ? ",\n" : "\n", file_data(&history->files.items[i]));
  fputs("],\n\"series\":[", out);
  for (size_t i = 0; i < history->tracks.count; i++)
    gb_write_page_data(out, i ? ",\n" : "\n", track_data(history, &history->tracks.items[i]));
  fputs("]}\n", out);
}

void gb_history_write_html(FILE *out, const gb_history *history) {
  fprintf(out, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"history\">",
          gb_page_page_html.data, gb_page_page_css.data);
  gb_history_write_json(out, history);
  fprintf(out, "</script>\n<script>\n%s%s%s</script>\n", gb_page_dom_js.data,
          gb_page_charts_js.data, gb_page_history_js.data);
}
