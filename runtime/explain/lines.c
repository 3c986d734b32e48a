#include "runtime/explain/lines.h"

#include "runtime/explain/bound.h"
#include "runtime/explain/waits.h"

enum { MOST_BLAMED = 3, MOST_HOT = 4, LONGEST_TEXT = 200, CONTEXT = 2, MOST_SHADED = 600 };

typedef struct {
  const gb_instruction *heaviest;
  double share;
} ranked_line;
typedef GB_LIST(ranked_line) ranking;

static bool is_same_line(gb_place a, gb_place b) {
  return a.file >= 0 && a.file == b.file && a.line == b.line;
}

static bool is_on_line_of(const gb_instruction *a, const gb_instruction *b) {
  return a == b || is_same_line(a->place, b->place);
}

static int by_share(const void *a, const void *b) {
  const ranked_line *x = a, *y = b;
  if (x->share != y->share) return x->share < y->share ? 1 : -1;
  return GB_COMPARE(x->heaviest, y->heaviest);
}

static ranking rank(const gb_code *code, gb_blame *blame) {
  ranking lines = {0};
  double total = 0;
  GB_EACH (instruction, code->instructions) {
    double own = blame(instruction);
    if (own <= 0) continue;
    size_t at = instruction->place.file < 0 ? lines.count : 0;
    while (at < lines.count && !is_on_line_of(lines.items[at].heaviest, instruction)) at++;
    if (at == lines.count) gb_list_push(&lines, (ranked_line){instruction});
    if (own > blame(lines.items[at].heaviest)) lines.items[at].heaviest = instruction;
    lines.items[at].share += own, total += own;
  }
  GB_EACH (line, lines) line->share /= total;
  if (lines.count) qsort(lines.items, lines.count, sizeof *lines.items, by_share);
  return lines;
}

static json_t *cut_text(const char *text) {
  char *start =
      gb_strndup(text, (size_t)gb_whole_characters(text, (int)strnlen(text, LONGEST_TEXT)));
  json_t *json = gb_json_text(start);
  free(start);
  return json;
}

/* Where the source cannot be read, the text is the instruction's. */
static json_t *place_json(const gb_code *code, const gb_instruction *instruction, gb_place at) {
  const gb_source_file *file = at.file < 0 ? NULL : &code->files.items[at.file];
  const char *text = file ? gb_source_line(file, at.line) : NULL;
  json_t *place =
      file ? json_pack("{so si}", "file", gb_json_text(file->path), "line", at.line)
           : json_pack("{si}", "address",
                       (int)(instruction - code->instructions.items) * GB_INSTRUCTION_BYTES);
  json_object_set_new(place, "text",
                      cut_text(text ? text + strspn(text, " \t") : instruction->text));
  return place;
}

/* The first is always named, and the others if they are a quarter as heavy. */
static json_t *first_lines(const gb_code *code, const ranking *lines, size_t most) {
  json_t *places = json_array();
  GB_EACH (line, *lines) {
    if (line_index == most || line->share < lines->items[0].share / 4) break;
    json_t *place = place_json(code, line->heaviest, line->heaviest->place);
    gb_json_set_number(place, "share", line->share);
    json_array_append_new(places, place);
  }
  return places;
}

json_t *gb_blamed_lines(const gb_code *code, gb_blame *blame) {
  ranking lines = rank(code, blame);
  json_t *places = first_lines(code, &lines, MOST_BLAMED);
  free(lines.items);
  return places;
}

static double own_samples(const gb_instruction *instruction) {
  return gb_samples_of(&instruction->profile);
}
static double blamed_samples(const gb_instruction *instruction) { return instruction->blamed; }

static void add_wait(json_t *place, const gb_code *code, const gb_instruction *line) {
  double samples[GB_STALL_COUNT] = {0};
  GB_EACH (each, code->instructions)
    for (int stall = 0; is_on_line_of(each, line) && stall < GB_STALL_COUNT; stall++)
      samples[stall] += each->profile.samples[stall];
  gb_stall stall = gb_chief_stall(samples);
  const gb_instruction *waiter = line;
  GB_EACH (each, code->instructions)
    if (is_on_line_of(each, line) && each->profile.samples[stall] > waiter->profile.samples[stall])
      waiter = each;
  gb_json_set_text(place, "stall", gb_stall_names[stall]);
  gb_json_set_text(place, "waits_for", gb_stall_in_words(stall));
  const gb_instruction *awaited = gb_awaited_for(code, waiter, stall);
  if (awaited) json_object_set_new(place, "awaited", place_json(code, awaited, awaited->place));
}

/* The part of a line, by its frames at that depth of inlining, that has most of its samples. */
static ranked_line hottest_part(const gb_code *code, const ranked_line *line, size_t depth) {
  ranked_line hottest = {line->heaviest};
  double all = 0;
  GB_EACH (each, code->instructions) {
    if (!is_on_line_of(each, line->heaviest) || !own_samples(each)) continue;
    double samples = 0;
    GB_EACH (other, code->instructions)
      if (is_on_line_of(other, each) && is_same_line(other->inlined[depth], each->inlined[depth]))
        samples += own_samples(other);
    if (samples > hottest.share) hottest = (ranked_line){each, samples};
    all += own_samples(each);
  }
  return (ranked_line){hottest.heaviest, line->share * hottest.share / all};
}

static void add_inlined(json_t *place, const gb_code *code, const ranked_line *line) {
  gb_place own = line->heaviest->place, named = own;
  json_t *parts = json_array();
  for (size_t depth = 0; own.file >= 0 && depth < GB_COUNT(line->heaviest->inlined); depth++) {
    ranked_line part = hottest_part(code, line, depth);
    gb_place at = part.heaviest->inlined[depth];
    if (is_same_line(at, own) || is_same_line(at, named)) continue;
    json_t *inlined = place_json(code, part.heaviest, named = at);
    gb_json_set_number(inlined, "share", part.share);
    json_array_append_new(parts, inlined);
  }
  if (json_array_size(parts)) json_object_set(place, "inlined", parts);
  json_decref(parts);
}

json_t *gb_hot_lines(const gb_code *code) {
  ranking lines = rank(code, own_samples);
  json_t *places = first_lines(code, &lines, MOST_HOT);
  for (size_t i = 0; i < json_array_size(places); i++) {
    add_wait(json_array_get(places, i), code, lines.items[i].heaviest);
    add_inlined(json_array_get(places, i), code, &lines.items[i]);
  }
  free(lines.items);
  return places;
}

static double share_at(const ranking *lines, int file, int line) {
  GB_EACH (each, *lines)
    if (is_same_line(each->heaviest->place, (gb_place){file, line})) return each->share;
  return 0;
}

static json_t *shade_file(const gb_code *code, int index, const ranking *own,
                          const ranking *blamed) {
  const gb_source_file *file = &code->files.items[index];
  bool *is_shown = gb_alloc(file->lines.count + 1, sizeof *is_shown);
  GB_EACH (each, code->instructions)
    for (int line = each->place.line - CONTEXT;
         each->place.file == index && each->weight && line <= each->place.line + CONTEXT; line++)
      if (gb_source_line(file, line)) is_shown[line] = true;
  json_t *rows = json_array();
  for (int line = 1; line <= (int)file->lines.count; line++) {
    double share = is_shown[line] ? share_at(own, index, line) : 0;
    if (is_shown[line] && (json_array_size(rows) < MOST_SHADED || share >= 0.01))
      json_array_append_new(rows, json_pack("[i f f o]", line, share, share_at(blamed, index, line),
                                            cut_text(gb_source_line(file, line))));
  }
  free(is_shown);
  return rows;
}

json_t *gb_shaded_source(const gb_code *code) {
  ranking own = rank(code, own_samples), blamed = rank(code, blamed_samples);
  double samples = 0, waits = 0;
  GB_EACH (each, code->instructions) samples += own_samples(each), waits += each->blamed;
  GB_EACH (line, blamed) line->share *= waits / samples;
  json_t *files = json_array();
  GB_EACH (file, code->files)
    if (own.count && file->is_users)
      json_array_append_new(files, json_pack("{so so}", "file", gb_json_text(file->path), "lines",
                                             shade_file(code, (int)file_index, &own, &blamed)));
  free(own.items);
  free(blamed.items);
  return files;
}
