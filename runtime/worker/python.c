#include "runtime/worker/python.h"

#include "runtime/core/json.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

void gb_become_python(const char *interpreter, const gb_embedded *archive, int commands,
                      int replies) {
  int zip = memfd_create("gbrun worker", 0);
  size_t bytes = gb_embedded_size(archive);
  if (zip >= 0 && write(zip, archive->data, bytes) == (ssize_t)bytes &&
      fcntl(commands, F_SETFD, 0) == 0 && fcntl(replies, F_SETFD, 0) == 0)
    execlp(interpreter, interpreter, "-u", gb_format("/proc/self/fd/%d", zip),
           gb_format("%d", commands), gb_format("%d", replies), NULL);
  json_t *failure = json_pack("{ss ss}", "status", "error", "message", strerror(errno));
  FILE *out = fdopen(replies, "w");
  gb_json_write_line(out, "failed", failure);
  fflush(out);
  _exit(EXIT_FAILURE);
}
