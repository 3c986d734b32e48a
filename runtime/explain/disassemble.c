#include "runtime/explain/disassemble.h"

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
                     : "it was loaded before gbrun could see it; run a script with gbrun explain");
  return NULL;
}

static bool run_tool(const char *path, size_t index, gb_text *output, gb_error *err) {
  char *tool = gb_toolkit_find("bin/nvdisasm"), *number = gb_format("%zu", index);
  bool listed = false,
       ok = gb_command_run((const char *const[]){tool ? tool : "nvdisasm", "--print-code",
                                                 "--no-dataflow", "--print-line-info-inline",
                                                 "--print-instruction-encoding",
                                                 "--cuda-function-index", number, path, NULL},
                           output, &listed, err);
  free(tool);
  free(number);
  return ok && (listed || gb_fail(err, "nvdisasm failed: %.300s", gb_text_get(output)));
}

static void *disassemble(void *context) {
  gb_disassembly *job = context;
  gb_scratch scratch;
  if (!gb_scratch_make(&scratch, gb_scratch_folder(), 0, &job->failure)) return NULL;
  char *path = gb_path_join(scratch.path, "kernel.cubin");
  job->ok =
      gb_file_write(path, job->cubin->data, job->cubin->length, &job->failure) &&
      run_tool(path, gb_image_symbol_index(job->cubin, job->symbol), &job->output, &job->failure);
  gb_scratch_remove(&scratch);
  free(path);
  return NULL;
}

void gb_start_disassembly(gb_disassembly *job) {
  job->is_running = pthread_create(&job->thread, NULL, disassemble, job) == 0;
  if (!job->is_running) disassemble(job);
}

bool gb_finish_disassembly(gb_disassembly *job, gb_error *err) {
  if (job->is_running) pthread_join(job->thread, NULL);
  job->is_running = false;
  if (!job->ok) *err = job->failure;
  return job->ok;
}
