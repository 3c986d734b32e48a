/* The results file: the header, then one case a line. */
#include "runtime/report/report.h"

void gb_write_json(FILE *out, const gb_results *results, const gb_style *style) {
  gb_text header = {0};
  gb_json_dump(&header, results->header);
  fprintf(out, "%.*s,\n\"cases\":[", (int)header.length - 1, header.data);
  gb_text_free(&header);
  const char *separator = "\n";
  GB_EACH_CASE (c, results) {
    fprintf(out, "%s%s", separator, c.text);
    separator = ",\n";
  }
  fputs("\n]}\n", out);
}
