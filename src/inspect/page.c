// Fills the page in page/ with the reports. The build embeds its three files.
#include "inspect/inspect.h"

extern const unsigned char wk_page_html[], wk_page_css[], wk_page_js[];

// Writes the page up to `marker`, and returns what follows it.
static const char *write_until(const char *page, const char *marker, FILE *out) {
  const char *at = strstr(page, marker);
  fwrite(page, 1, (size_t)(at - page), out);
  return at + strlen(marker);
}

// With no "<" in it, no text of a model's can end the script element or start a comment.
static void write_data(const char *json, FILE *out) {
  while (*json) {
    size_t plain = strcspn(json, "<");
    fwrite(json, 1, plain, out);
    json += plain;
    for (; *json == '<'; json++) fputs("\\u003c", out);
  }
}

void wk_write_page(const wk_records *records, const char *title, const char *method, wk_report profile,
                   wk_report diff, FILE *out) {
  wk_report data = wk_report_new(records->job);
  wk_add_text(data, "title", title);
  wk_add_report(data, "contents", wk_inspect(records, method));
  wk_add_report(data, "explanation", wk_explain(records, method));
  wk_add_report(data, "profile", profile);
  wk_add_report(data, "diff", diff);

  const char *page = write_until((const char *)wk_page_html, "{{style}}", out);
  fputs((const char *)wk_page_css, out);
  page = write_until(page, "{{data}}", out);
  write_data(wk_report_json(data, false), out);
  page = write_until(page, "{{script}}", out);
  fputs((const char *)wk_page_js, out);
  fputs(page, out);
}
