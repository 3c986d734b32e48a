#include "runtime/explain/machine_code.h"

#include "runtime/core/names.h"

#include <stdio.h>
#include <string.h>

#define NAME(constant, name) name,
const char *const gb_operation_names[GB_OPERATION_COUNT] = {GB_OPERATIONS(NAME)};

static gb_operation operation_of(const char *name, const char *opcode) {
  const struct {
    gb_operation operation;
    const char *const *names;
  } kinds[] = {{GB_GLOBAL_LOAD, GB_NAMES("LDG", "LD", "TEX", "TLD", "SULD")},
               {GB_GLOBAL_STORE, GB_NAMES("STG", "ST", "SUST")},
               {GB_ASYNC_COPY, GB_NAMES("LDGSTS")},
               {GB_BULK_COPY, GB_NAMES("UTMALDG", "UTMASTG", "UBLKCP")},
               {GB_LOCAL_ACCESS, GB_NAMES("LDL", "STL")},
               {GB_SHARED_LOAD, GB_NAMES("LDS", "LDSM")},
               {GB_SHARED_STORE, GB_NAMES("STS", "STSM")},
               {GB_ATOMIC, GB_NAMES("ATOM", "ATOMG", "RED", "REDG")},
               {GB_SHARED_ATOMIC, GB_NAMES("ATOMS")},
               {GB_BARRIER, GB_NAMES("BAR")},
               {GB_FLOAT_MATH, GB_NAMES("FFMA", "FADD", "FMUL", "HFMA2", "HADD2", "HMUL2")},
               {GB_F64_MATH, GB_NAMES("DFMA", "DADD", "DMUL", "DSETP")},
               {GB_SPECIAL_MATH, GB_NAMES("MUFU", "I2F", "F2I", "F2F", "FRND")}};
  if (strstr(name, "MMA")) return GB_TENSOR_MATH;
  if (strstr(opcode, ".F64")) return GB_F64_MATH;
  for (size_t i = 0; i < GB_COUNT(kinds); i++)
    if (gb_name_index(kinds[i].names, name) >= 0) return kinds[i].operation;
  return GB_OTHER_WORK;
}

/* `opcode` ends with a dot. */
static int bytes_of(const char *opcode) {
  static const struct {
    const char *suffix;
    int bytes;
  } widths[] = {{".U8.", 1}, {".S8.", 1},   {".U16.", 2},  {".S16.", 2},
                {".64.", 8}, {".128.", 16}, {".256.", 32}, {"LDSM.", 16}};
  for (size_t i = 0; i < GB_COUNT(widths); i++)
    if (strstr(opcode, widths[i].suffix)) return widths[i].bytes;
  return 4;
}

typedef struct {
  char *name;
  int instruction;
} label;

typedef struct {
  gb_code *code;
  uint64_t code_hash;
  GB_LIST(label) labels;
  gb_place place, called, inner;
  bool is_among_frames; /* the last line that was read named a place in the source */
  bool is_in_division;  /* in a subroutine for one of 64 bits */
} reader;

/* The compilers write a path as a string of C's, with its accents in octal. */
static void unescape(char *path) {
  char *to = path;
  for (const char *from = path; *from; to++) {
    bool is_escaped = *from == '\\' && from[1];
    from += is_escaped;
    bool is_octal = is_escaped && strspn(from, "01234567") >= 3;
    *to = (char)(is_octal ? (from[0] & 7) << 6 | (from[1] & 7) << 3 | (from[2] & 7) : *from);
    from += is_octal ? 3 : 1;
  }
  *to = '\0';
}

/* Each of an instruction's frames has a line, and the innermost comes first. */
static void read_frame(reader *r, const char *path) {
  static const char middle[] = "\", line ";
  const char *end = strstr(path, middle);
  if (!end || (r->is_among_frames && r->code->files.items[r->place.file].is_users)) return;
  char *name = gb_strndup(path, (size_t)(end - path));
  unescape(name);
  gb_place frame = {gb_source_file_at(&r->code->files, name, r->code_hash),
                    (int)strtol(end + strlen(middle), NULL, 10)};
  if (!r->is_among_frames) r->place = r->inner = frame;
  r->called = r->place, r->place = frame;
  r->is_among_frames = true;
  free(name);
}

static void read_label(reader *r, const char *line) {
  gb_list_push(&r->labels,
               (label){gb_strndup(line, strlen(line) - 1), (int)r->code->instructions.count});
  if (*line == '$') r->is_in_division = strstr(line, "_s64") || strstr(line, "_u64");
}

static void read_instruction(reader *r, char *text) {
  char opcode[128] = "", name[32] = "";
  for (size_t length = strlen(text); length && text[length - 1] == ' ';) text[--length] = '\0';
  const char *start = *text == '@' ? strchrnul(text, ' ') : text;
  sscanf(start, " %31[^. ]", name);
  sscanf(start, " %126s", opcode);
  opcode[strlen(opcode)] = '.';
  gb_list_push(&r->code->instructions,
               (gb_instruction){gb_strdup(text),
                                r->is_in_division ? GB_DIVISION : operation_of(name, opcode),
                                bytes_of(opcode), -1, .place = r->place,
                                .inlined = {r->called, r->inner}, .awaited = -1});
  r->is_among_frames = false;
}

/* Since Volta, the second half of an encoding has the scoreboard that the result sets, 7 for none,
 * and the mask of those that are waited for. */
static void read_control(gb_instruction *instruction, unsigned long long half) {
  instruction->sets = 1U << (half >> 46 & 7) & 63;
  instruction->awaits = half >> 52 & 63;
}

static void read_line(reader *r, const char *line) {
  static const char frame[] = "\t//## File \"";
  char address[16], text[256];
  size_t count = r->code->instructions.count;
  if (gb_starts_with(line, frame))
    read_frame(r, line + strlen(frame));
  else if (sscanf(line, "/*%15[0-9a-f]*/ %255[^;]", address, text) == 2)
    read_instruction(r, text);
  else if (count && gb_starts_with(line, "/* 0x"))
    read_control(&r->code->instructions.items[count - 1], strtoull(line + 3, NULL, 16));
  else if (gb_ends_with(line, ":"))
    read_label(r, line);
}

static void resolve_branch(const reader *r, gb_instruction *branch) {
  const char *name = strstr(branch->text, "`(");
  for (size_t i = 0; name && i < r->labels.count; i++) {
    const label *known = &r->labels.items[i];
    if (gb_starts_with(name + 2, known->name) && name[2 + strlen(known->name)] == ')')
      branch->target = known->instruction;
  }
}

/* A division of 32 bits starts from the divisor as a float, rounded up. It goes on by the high
 * halves of products, and the compiler mixes the rest of it with other work. */
static void mark_divisions(gb_code *code) {
  bool divides = false;
  GB_EACH (instruction, code->instructions) {
    bool starts = strstr(instruction->text, "I2F") && strstr(instruction->text, ".RP ");
    divides |= starts;
    if (starts || (divides && strstr(instruction->text, "IMAD.HI.U32")))
      instruction->operation = GB_DIVISION;
  }
}

void gb_code_read(gb_code *code, const char *disassembly, uint64_t code_hash) {
  reader r = {code, code_hash, .place.file = -1, .called.file = -1, .inner.file = -1};
  gb_strings lines = {0};
  gb_strings_split(&lines, disassembly, '\n');
  GB_EACH (line, lines) read_line(&r, *line);
  GB_EACH (instruction, code->instructions)
    if (gb_starts_with(instruction->text, "BRA") || strstr(instruction->text, " BRA"))
      resolve_branch(&r, instruction);
  mark_divisions(code);
  GB_EACH (known, r.labels) free(known->name);
  free(r.labels.items);
  gb_strings_free(&lines);
}

static bool ends_block(const gb_instruction *instruction) {
  return instruction->target >= 0 || strstr(instruction->text, "EXIT") ||
         gb_starts_with(instruction->text, "RET");
}

/* Few samples fall on one instruction, but all of a basic block are executed equally often. */
static void even_out_blocks(gb_code *code) {
  gb_instruction *all = code->instructions.items;
  bool *is_target = gb_alloc(code->instructions.count + 1, sizeof *is_target);
  GB_EACH (each, code->instructions)
    if (each->target >= 0) is_target[each->target] = true;
  double sum = 0;
  for (size_t first = 0, last = 0; last < code->instructions.count; last++) {
    sum += all[last].weight;
    if (!ends_block(&all[last]) && !is_target[last + 1]) continue;
    for (double mean = sum / (double)(last + 1 - first); first <= last; first++)
      all[first].weight = mean;
    sum = 0;
  }
  free(is_target);
}

/* A warp is sampled as selected when it issues, so those samples can stand in for counts. */
void gb_code_weigh(gb_code *code, const gb_kernel_profile *profile) {
  bool counted = false, sampled = false;
  for (size_t i = 0; profile && i < code->instructions.count && i < profile->instructions.count;
       i++) {
    const gb_instruction_profile *seen = &profile->instructions.items[i];
    code->instructions.items[i].profile = *seen;
    counted |= seen->counts[GB_SASS_EXECUTED] > 0;
    sampled |= seen->samples[GB_STALL_SELECTED] > 0;
  }
  GB_EACH (each, code->instructions)
    each->weight = counted   ? each->profile.counts[GB_SASS_EXECUTED]
                   : sampled ? each->profile.samples[GB_STALL_SELECTED]
                             : !gb_starts_with(each->text, "NOP");
  if (sampled && !counted) even_out_blocks(code);
}

void gb_code_list(const gb_code *code, gb_text *listing) {
  GB_EACH (instruction, code->instructions)
    if (!gb_starts_with(instruction->text, "NOP"))
      gb_text_printf(listing, "%04zx  %s\n", instruction_index * GB_INSTRUCTION_BYTES,
                     instruction->text);
}

void gb_code_free(gb_code *code) {
  GB_EACH (instruction, code->instructions) free(instruction->text);
  gb_list_free(&code->instructions);
  gb_source_files_free(&code->files);
}
