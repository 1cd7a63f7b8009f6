/* Writing measurements in Prometheus's text format. doc/monitoring.md lists them. */
#pragma once

#include <talloc.h>

#include "common/util.h"

struct metrics;

/* NULL without memory. Any later lack of it shows only in metrics_finish(). */
struct metrics *metrics_new(TALLOC_CTX *mem_ctx);

/* Frees `metrics`. The text has no NUL, and `data` is NULL without memory. */
struct bytes metrics_finish(TALLOC_CTX *mem_ctx, struct metrics *metrics);

/* Begins the samples of ferry_NAME. It is a counter if `name` ends in _total, and else a gauge. */
void metrics_family(struct metrics *m, const char *name, const char *help);

/* A sample is its labels, if any, and then its value. Foreign text in a label is safe. */
void metrics_label(struct metrics *m, const char *label, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void metrics_value(struct metrics *m, double value);

/* A family of one sample. */
void metrics_single(struct metrics *m, const char *name, const char *help, double value);

/* Durations, in buckets that end at 25 us, 50 us, 100 us and so on up to a minute. */
#define HISTOGRAM_BUCKETS 21

struct histogram {
	uint64_t counts[HISTOGRAM_BUCKETS];
	uint64_t total_ns;
};

void histogram_add(struct histogram *histogram, uint64_t duration_ns);
void metrics_histogram(struct metrics *m, const char *name, const char *help,
		       const struct histogram *histogram);
