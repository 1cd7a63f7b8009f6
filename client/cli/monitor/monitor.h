/* `ctdb metrics` and `ctdb top`. The JSON values follow the rules of json.h. */
#pragma once

#include "client/cli/json.h"

/* samples.c */

/* Takes the daemon's text apart, in place, into an array of { name, labels, value }. */
int samples_parse(char *text, json_t **samples, struct error *error);

/* The next sample of ferry_NAME from `*index` on, or NULL. */
json_t *samples_next(const json_t *samples, const char *name, size_t *index);

/* Empty if it has no such label. */
const char *sample_label(const json_t *sample, const char *label);
double sample_value(const json_t *sample);

/* frame.c */

/* The samples of all nodes at one moment. It is the talloc context of its parts. */
struct survey;

/* If the asked node hangs, the list of nodes is taken out of `before`, which may be NULL. */
int survey_take(struct cli *cli, const struct survey *before, struct survey **survey);

/* What `ctdb -j top` prints. Rates are those since `before`; without that they are null. */
json_t *frame_new(const struct survey *before, const struct survey *now);

/* table.c */

/* A line of summary, then tables. Each has an empty line and a line of titles before its rows. */
void frame_print(FILE *out, const json_t *frame, size_t max_lines);

/* screen.c */

/* Shows frames on the terminal until the user quits. */
int screen_run(struct cli *cli, uint32_t interval_s);
