#include "common/metrics.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"

#define PREFIX "ferry_"
#define MAX_LABEL 512

/* The last bucket has no end. */
static const uint32_t bucket_ends_us[HISTOGRAM_BUCKETS - 1] = {
	25,    50,     100,    250,    500,	1000,	 2500,	  5000,	    10000,    25000,
	50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000, 25000000, 60000000,
};

struct metrics {
	FILE *out;
	char *text;
	size_t size;
	const char *name, *suffix;
	bool has_labels; /* The sample that is being written. */
};

static int metrics_destructor(struct metrics *m)
{
	fclose(m->out);
	free(m->text);
	return 0;
}

struct metrics *metrics_new(TALLOC_CTX *mem_ctx)
{
	struct metrics *m = talloc_zero(mem_ctx, struct metrics);

	if (m == NULL || (m->out = open_memstream(&m->text, &m->size)) == NULL) {
		talloc_free(m);
		return NULL;
	}
	talloc_set_destructor(m, metrics_destructor);
	return m;
}

struct bytes metrics_finish(TALLOC_CTX *mem_ctx, struct metrics *metrics)
{
	struct bytes text = { 0 };

	if (fflush(metrics->out) == 0 && !ferror(metrics->out)) {
		text = bytes_of(talloc_memdup(mem_ctx, metrics->text, metrics->size),
				metrics->size);
	}
	talloc_free(metrics);
	return text;
}

static void begin(struct metrics *m, const char *name, const char *type, const char *help)
{
	fprintf(m->out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
	m->name = name;
	m->suffix = "";
}

void metrics_family(struct metrics *m, const char *name, const char *help)
{
	const char *last_word = strrchr(name, '_');

	begin(m, name, last_word != NULL && strcmp(last_word, "_total") == 0 ? "counter" : "gauge",
	      help);
}

void metrics_label(struct metrics *m, const char *label, const char *format, ...)
{
	char text[MAX_LABEL];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (m->has_labels) {
		fprintf(m->out, ",%s=\"", label);
	} else {
		fprintf(m->out, PREFIX "%s%s{%s=\"", m->name, m->suffix, label);
	}
	/* No two texts may come out the same, as a repeated sample spoils the whole scrape. */
	for (const char *c = text; *c != '\0';) {
		size_t length = text_printable_length(c);

		if (length == 0 || *c == '\\' || *c == '"') {
			fprintf(m->out, "\\\\%02X", (uint8_t)*c++);
		} else {
			fwrite(c, 1, length, m->out);
			c += length;
		}
	}
	fputc('"', m->out);
	m->has_labels = true;
}

void metrics_value(struct metrics *m, double value)
{
	if (m->has_labels) {
		fputc('}', m->out);
	} else {
		fprintf(m->out, PREFIX "%s%s", m->name, m->suffix);
	}
	fprintf(m->out, " %.15g\n", value);
	m->has_labels = false;
}

void metrics_single(struct metrics *m, const char *name, const char *help, double value)
{
	metrics_family(m, name, help);
	metrics_value(m, value);
}

void histogram_add(struct histogram *histogram, uint64_t duration_ns)
{
	size_t bucket = 0;

	while (bucket < ARRAY_SIZE(bucket_ends_us) &&
	       duration_ns > bucket_ends_us[bucket] * UINT64_C(1000)) {
		bucket++;
	}
	histogram->counts[bucket]++;
	histogram->total_ns += duration_ns;
}

void metrics_histogram(struct metrics *m, const char *name, const char *help,
		       const struct histogram *histogram)
{
	uint64_t count = 0;

	begin(m, name, "histogram", help);
	m->suffix = "_bucket";
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (i < ARRAY_SIZE(bucket_ends_us)) {
			metrics_label(m, "le", "%g", bucket_ends_us[i] / 1e6);
		} else {
			metrics_label(m, "le", "+Inf");
		}
		count += histogram->counts[i];
		metrics_value(m, (double)count);
	}
	m->suffix = "_sum";
	metrics_value(m, (double)histogram->total_ns / 1e9);
	m->suffix = "_count";
	metrics_value(m, (double)count);
}
