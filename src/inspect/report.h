// A report is plain data, a JSON tree, from which the terminal's tables and the page are both drawn.
#pragma once

#include <stdio.h>

#include "graph/job.h"

typedef struct {
  wk_job *job;
  struct json_object *json; // NULL is JSON's null, which reads as empty
} wk_report;

wk_report wk_report_new(wk_job *job); // an object, freed with the job

// Each adds a member to an object or, with a NULL key, an item to an array. A key is not copied.
wk_report wk_add_object(wk_report to, const char *key);
wk_report wk_add_array(wk_report to, const char *key);
void wk_add_text(wk_report to, const char *key, const char *text); // made valid UTF-8
void wk_add_text_of_length(wk_report to, const char *key, const char *utf8, size_t length); // may hold U+0000
void wk_add_int(wk_report to, const char *key, int64_t value);
void wk_add_real(wk_report to, const char *key, double value); // null unless it is finite
void wk_add_bool(wk_report to, const char *key, bool value);
void wk_add_null(wk_report to, const char *key);
void wk_add_report(wk_report to, const char *key, wk_report shared);
// A number, a bool or a string; null for anything else.
void wk_add_value(wk_report to, const char *key, wick_value value);

wk_report wk_member(wk_report object, const char *key);
size_t wk_item_count(wk_report array);
wk_report wk_item(wk_report array, size_t index);
const char *wk_report_text(wk_report value); // a string, or anything else as JSON; "" for null
#define wk_text_of(object, key) wk_report_text(wk_member(object, key))
double wk_real_of(wk_report object, const char *key);
int64_t wk_int_of(wk_report object, const char *key);
// Orders an array of objects by a member, and keeps the order of equal ones.
void wk_sort_rising(wk_report array, const char *key);
void wk_sort_falling(wk_report array, const char *key);

// `text` itself if it is UTF-8, else a copy with U+FFFD for each byte that is not.
const char *wk_valid_utf8(wk_job *job, const char *text);
const char *wk_report_json(wk_report report, bool indented);
void wk_print_json(wk_report report, FILE *out);
