#include "runtime/compile/image.h"

#include "runtime/core/hash.h"
#include "runtime/core/memory.h"
#include "runtime/device/toolkit.h"

#include <elf.h>

static bool within(const gb_text *image, uint64_t offset, uint64_t bytes) {
  return offset <= image->length && bytes <= image->length - offset;
}

static bool read_at(const gb_text *image, uint64_t offset, void *value, size_t bytes) {
  if (!within(image, offset, bytes)) return false;
  memcpy(value, image->data + offset, bytes);
  return true;
}

static bool is_elf(const gb_text *image) { return gb_starts_with(gb_text_get(image), ELFMAG); }
bool gb_image_is_fatbin(const gb_text *image) {
  return gb_starts_with(gb_text_get(image), "\x50\xED\x55\xBA");
}

static bool section(const gb_text *image, size_t index, Elf64_Shdr *out) {
  Elf64_Ehdr header;
  return is_elf(image) && read_at(image, 0, &header, sizeof header) && index < header.e_shnum &&
         read_at(image, header.e_shoff + index * sizeof *out, out, sizeof *out);
}

/* The text always ends in a NUL, so any offset within it starts a string. */
static const char *string_in(const gb_text *image, size_t table, uint64_t offset) {
  Elf64_Shdr strings;
  bool found = section(image, table, &strings) && within(image, strings.sh_offset, offset);
  return found ? image->data + strings.sh_offset + offset : "";
}

bool gb_image_is_whole(const gb_text *image) {
  Elf64_Ehdr header;
  uint64_t payload;
  if (gb_image_is_fatbin(image))
    return read_at(image, 8, &payload, sizeof payload) && within(image, 16, payload);
  return !is_elf(image) || (read_at(image, 0, &header, sizeof header) &&
                            within(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)) &&
                            within(image, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
}

static bool is_named(const char *symbol, const char *name) {
  char *plain = gb_demangle(symbol);
  bool same = strcmp(symbol, name) == 0 || strcmp(plain, name) == 0;
  free(plain);
  return same;
}

static char *ptx_symbol(const char *text, const char *name) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";
  while (*(text += strcspn(text, letters))) {
    char *word = gb_strndup(text, strspn(text, letters));
    if (is_named(word, name)) return word;
    text += strlen(word);
    free(word);
  }
  return NULL;
}

typedef bool symbol_test(const gb_text *image, const char *symbol, const Elf64_Sym *entry,
                         const void *context);

typedef struct {
  const char *name; /* NULL if none was found */
  size_t index;
  Elf64_Sym entry;
} found_symbol;

static found_symbol find_symbol(const gb_text *image, symbol_test *test, const void *context) {
  Elf64_Shdr table;
  Elf64_Sym entry;
  for (size_t i = 0; section(image, i, &table); i++) {
    for (uint64_t at = 0; table.sh_type == SHT_SYMTAB && at < table.sh_size &&
                          read_at(image, table.sh_offset + at, &entry, sizeof entry);
         at += sizeof entry) {
      const char *symbol = string_in(image, table.sh_link, entry.st_name);
      if (test(image, symbol, &entry, context))
        return (found_symbol){symbol, at / sizeof entry, entry};
    }
  }
  return (found_symbol){0};
}

static bool has_name(const gb_text *image, const char *symbol, const Elf64_Sym *entry,
                     const void *name) {
  return is_named(symbol, name);
}

char *gb_image_symbol(const gb_text *image, const char *name, size_t *bytes) {
  if (gb_image_is_fatbin(image)) return gb_strdup(name);
  if (!is_elf(image)) return ptx_symbol(gb_text_get(image), name);
  found_symbol found = find_symbol(image, has_name, name);
  if (found.name) *bytes = found.entry.st_size;
  return found.name ? gb_strdup(found.name) : NULL;
}

static bool is_symbol(const gb_text *image, const char *symbol, const Elf64_Sym *entry,
                      const void *name) {
  return strcmp(symbol, name) == 0;
}

size_t gb_image_symbol_index(const gb_text *cubin, const char *symbol) {
  return find_symbol(cubin, is_symbol, symbol).index;
}

/* A static at file scope is mangled as _ZL, its length and its name. nvcc's own are reserved. */
static bool is_users_variable(const gb_text *image, const char *symbol, const Elf64_Sym *entry,
                              const void *unused) {
  Elf64_Shdr home;
  return ELF64_ST_TYPE(entry->st_info) == STT_OBJECT && !strstr(symbol, "__") &&
         (ELF64_ST_BIND(entry->st_info) == STB_GLOBAL || gb_starts_with(symbol, "_ZL")) &&
         section(image, entry->st_shndx, &home) && home.sh_flags & SHF_WRITE;
}

char *gb_image_variable(const gb_text *image) {
  const char *symbol = find_symbol(image, is_users_variable, NULL).name;
  return symbol ? gb_demangle(symbol) : NULL;
}

/* The section that is named `prefix` and then `symbol`. */
static bool named_section(const gb_text *image, const char *prefix, const char *symbol,
                          Elf64_Shdr *out) {
  Elf64_Ehdr header;
  for (size_t i = 0; read_at(image, 0, &header, sizeof header) && section(image, i, out); i++) {
    const char *name = string_in(image, header.e_shstrndx, out->sh_name);
    if (gb_starts_with(name, prefix) && strcmp(name + strlen(prefix), symbol) == 0)
      return within(image, out->sh_offset, out->sh_size);
  }
  return false;
}

bool gb_image_loaded_section(const gb_text *image, const char *name, uint64_t *address,
                             uint64_t *bytes) {
  Elf64_Shdr found;
  if (!named_section(image, name, "", &found) || !(found.sh_flags & SHF_ALLOC)) return false;
  *address = found.sh_addr, *bytes = found.sh_size;
  return true;
}

bool gb_image_has_kernel(const gb_text *cubin, const char *symbol) {
  return named_section(cubin, ".text.", symbol, &(Elf64_Shdr){0});
}

uint64_t gb_image_code_hash(const gb_text *image, const char *symbol) {
  Elf64_Shdr code;
  return named_section(image, ".text.", symbol, &code)
             ? gb_hash(0, image->data + code.sh_offset, code.sh_size)
             : gb_hash(0, gb_text_get(image), image->length);
}

uint64_t gb_image_data_hash(const gb_text *image) {
  static const char *const sections[] = {".nv.constant3", ".nv.global.init"};
  uint64_t hash = 0;
  Elf64_Shdr data;
  for (size_t i = 0; i < GB_COUNT(sections); i++)
    if (named_section(image, sections[i], "", &data))
      hash = gb_hash(hash, image->data + data.sh_offset, data.sh_size);
  return hash;
}

/* The probe's constants, printf's strings and the C++ library's empty objects lie there too. */
static bool is_variable_in(const gb_text *image, const char *symbol, const Elf64_Sym *entry,
                           const void *section_prefix) {
  Elf64_Ehdr header;
  Elf64_Shdr home;
  return entry->st_size && !gb_starts_with(symbol, "_ZN5gbrun") &&
         !gb_starts_with(symbol, "$str") && !strstr(symbol, "4cuda3std") &&
         read_at(image, 0, &header, sizeof header) && section(image, entry->st_shndx, &home) &&
         gb_starts_with(string_in(image, header.e_shstrndx, home.sh_name), section_prefix);
}

/* Both kinds of relocation start with the offset that they apply to. */
static bool is_relocated(const gb_text *image, const Elf64_Sym *entry) {
  Elf64_Shdr table;
  uint64_t offset;
  for (size_t i = 0; section(image, i, &table); i++) {
    if ((table.sh_type != SHT_REL && table.sh_type != SHT_RELA) || table.sh_info != entry->st_shndx)
      continue;
    size_t step = table.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    for (uint64_t at = 0;
         at < table.sh_size && read_at(image, table.sh_offset + at, &offset, sizeof offset);
         at += step)
      if (offset - entry->st_value < entry->st_size) return true;
  }
  return false;
}

/* It never passes, and so sees every symbol. */
static bool list_plain_variable(const gb_text *image, const char *symbol, const Elf64_Sym *entry,
                                const void *symbols) {
  if ((is_variable_in(image, symbol, entry, ".nv.global") ||
       is_variable_in(image, symbol, entry, ".nv.constant3")) &&
      !gb_starts_with(symbol, "__unnamed_") && !strstr(symbol, "6thrust") &&
      !is_relocated(image, entry))
    gb_strings_add((gb_strings *)symbols, symbol);
  return false;
}

void gb_image_plain_variables(const gb_text *cubin, gb_strings *symbols) {
  find_symbol(cubin, list_plain_variable, symbols);
}

bool gb_image_is_initial_value(const gb_text *cubin, const char *symbol, const gb_text *value) {
  Elf64_Sym entry = find_symbol(cubin, is_symbol, symbol).entry;
  Elf64_Shdr home;
  if (entry.st_size != value->length || !section(cubin, entry.st_shndx, &home)) return false;
  if (home.sh_type == SHT_NOBITS) /* it starts as zeros */
    return !*value->data && memcmp(value->data, value->data + 1, value->length - 1) == 0;
  uint64_t offset = home.sh_offset + entry.st_value;
  return within(cubin, offset, value->length) &&
         memcmp(cubin->data + offset, value->data, value->length) == 0;
}

bool gb_image_may_have_variables(const gb_text *image) {
  return !is_elf(image) || find_symbol(image, is_variable_in, ".nv.global").name;
}

/* A kernel's attributes are four bytes each. Those of one format are followed by `value` more. */
int gb_image_max_threads(const gb_text *image, const char *symbol) {
  enum { SIZED_FORMAT = 4, MAX_THREADS = 5 };
  struct {
    uint8_t format, name;
    uint16_t value;
  } attribute;
  uint32_t threads[3];
  Elf64_Shdr info;
  if (!named_section(image, ".nv.info.", symbol, &info)) return 0;
  for (uint64_t at = 0;
       at < info.sh_size && read_at(image, info.sh_offset + at, &attribute, sizeof attribute);) {
    at += sizeof attribute;
    if (attribute.format != SIZED_FORMAT) continue;
    if (attribute.name == MAX_THREADS &&
        read_at(image, info.sh_offset + at, threads, sizeof threads))
      return (int)(threads[0] * threads[1] * threads[2]);
    at += attribute.value;
  }
  return 0;
}
