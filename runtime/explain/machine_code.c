#include "runtime/explain/machine_code.h"

#include "runtime/compile/image.h"
#include "runtime/core/command.h"
#include "runtime/core/scratch.h"
#include "runtime/device/timing.h"
#include "runtime/device/toolkit.h"

/* Builds with other defines share a name. A trace gives only that, but gbrun's own launches also
 * know their code. */
const gb_text *gb_module_of(gb_device *device, const gb_kernel_note *kernel, gb_error *err) {
  const gb_text *first = device->timing->module_with(device, kernel->symbol, 0), *module;
  bool alike = true;
  for (size_t i = 0; (module = device->timing->module_with(device, kernel->symbol, i)); i++) {
    uint64_t hash = gb_image_code_hash(module, kernel->symbol);
    if (hash == kernel->code_hash) return module;
    alike &= hash == gb_image_code_hash(first, kernel->symbol);
  }
  if (first && alike) return first;
  gb_fail(err, first ? "several kernels of that name are loaded; explain one case alone"
                     : "its module was not seen to load");
  return NULL;
}

/* An instruction stands between its address and its encoding, which are both comments. */
static void add_instructions(gb_text *listing, const char *output) {
  gb_strings lines = {0};
  gb_strings_split(&lines, output, '\n');
  GB_EACH (line, lines) {
    char address[16], instruction[256];
    if (sscanf(*line, " /*%15[0-9a-f]*/ %255[^;]", address, instruction) != 2) continue;
    size_t length = strlen(instruction);
    while (length && instruction[length - 1] == ' ') length--;
    if (!gb_starts_with(instruction, "NOP"))
      gb_text_printf(listing, "%s  %.*s\n", address, (int)length, instruction);
  }
  gb_strings_free(&lines);
}

bool gb_disassemble(const gb_text *cubin, const char *symbol, gb_text *listing, gb_error *err) {
  gb_scratch scratch;
  if (!gb_scratch_make(&scratch, gb_scratch_folder(), 0, err)) return false;
  char *path = gb_path_join(scratch.path, "kernel.cubin"), *tool = gb_toolkit_find("bin/cuobjdump");
  gb_text output = {0};
  bool listed = false,
       ok = gb_file_write(path, cubin->data, cubin->length, err) &&
            gb_command_run((const char *const[]){tool ? tool : "cuobjdump", "--dump-sass",
                                                 "--function", symbol, path, NULL},
                           &output, &listed, err);
  if (ok) add_instructions(listing, gb_text_get(&output));
  if (ok && (!listed || !listing->length))
    ok = gb_fail(err, "cuobjdump lists nothing: %.300s", gb_text_get(&output));
  gb_text_free(&output);
  gb_scratch_remove(&scratch);
  free(path);
  free(tool);
  return ok;
}

static void count_instruction(gb_instruction_mix *mix, const char *line) {
  static const char *const in_f64[] = {"DADD", "DMUL", "DFMA", "DSETP"};
  char first[64], second[64] = "";
  if (sscanf(line, "%*s %63s %63s", first, second) < 1) return;
  const char *operation = *first == '@' ? second : first;
  bool f64 = strstr(operation, ".F64");
  for (size_t i = 0; i < GB_COUNT(in_f64); i++) f64 |= gb_starts_with(operation, in_f64[i]);
  const char *product = strstr(operation, "MMA");
  mix->instructions++;
  mix->f64 += f64;
  mix->tensor += product && (size_t)(product - operation) < strcspn(operation, ".");
}

gb_instruction_mix gb_mix_of(const char *listing) {
  gb_instruction_mix mix = {0};
  gb_strings lines = {0};
  gb_strings_split(&lines, listing, '\n');
  GB_EACH (line, lines) count_instruction(&mix, *line);
  gb_strings_free(&lines);
  return mix;
}
