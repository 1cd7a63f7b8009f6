#include "client/cli/output.h"

#include <stdarg.h>
#include <time.h>

#include "client/cli/progress.h"
#include "common/text.h"

#define MINUTE_S 60L
#define HOUR_S (60 * MINUTE_S)
#define DAY_S (24 * HOUR_S)

void print_error(const struct error *error)
{
	struct error printable = *error;

	progress_end();
	text_make_printable(printable.text);
	fprintf(stderr, "ctdb: %s\n", printable.text);
}

void print_text(const char *text, const char *kept)
{
	while (*text != '\0') {
		size_t length = text_printable_length(text);

		if (length > 0) {
			fwrite(text, 1, length, stdout);
		} else {
			putchar(strchr(kept, *text) != NULL ? *text : '?');
		}
		text += MAX(length, 1);
	}
}

void row_begin(const struct cli *cli)
{
	fputs(cli->options.separator, stdout);
}

void row_cell(const struct cli *cli, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	fputs(cli->options.separator, stdout);
}

/* Also if the separator that ends the cell would complete one. */
static bool begins_separator(const char *text, const char *separator)
{
	size_t length = strnlen(text, strlen(separator));

	return length > 0 && strncmp(text, separator, length) == 0;
}

void row_text(const struct cli *cli, const char *text)
{
	while (*text != '\0') {
		size_t length = text_printable_length(text);

		if (length == 0 || *text == '\\' ||
		    begins_separator(text, cli->options.separator)) {
			printf("\\%02X", (uint8_t)*text++);
		} else {
			fwrite(text, 1, length, stdout);
			text += length;
		}
	}
	fputs(cli->options.separator, stdout);
}

void row_end(void)
{
	putchar('\n');
}

void row_of_titles(const struct cli *cli, const char *const *titles)
{
	row_begin(cli);
	for (; *titles != NULL; titles++) {
		row_cell(cli, "%s", *titles);
	}
	row_end();
}

int print_refusal(struct cli *cli, int status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(cli->error.text, sizeof(cli->error.text), format, args);
	va_end(args);
	if (cli->options.json) {
		print_error(&cli->error);
	} else {
		puts(cli->error.text);
	}
	cli->exit_status = status;
	return 0;
}

void print_date_here(const struct timeval *when)
{
	char date[64] = "(no valid date)";
	struct tm local;

	if (localtime_r(&when->tv_sec, &local) != NULL) {
		strftime(date, sizeof(date), "%a %b %e %T %Y", &local);
	}
	puts(date);
}

static void print_after(const char *age, const struct timeval *when)
{
	printf("%-14s ", age);
	print_date_here(when);
}

void print_date(const struct timeval *when)
{
	print_after("", when);
}

void print_age_and_date(const struct timeval *when, const struct timeval *now)
{
	/* Unsigned, so that no value from a node can overflow. */
	long age_s = (long)((unsigned long)now->tv_sec - (unsigned long)when->tv_sec);
	char age[64];

	snprintf(age, sizeof(age), "(%03ld %02ld:%02ld:%02ld)", age_s / DAY_S,
		 age_s % DAY_S / HOUR_S, age_s % HOUR_S / MINUTE_S, age_s % MINUTE_S);
	print_after(age, when);
}

double latency_average(const struct ctdb_latency *latency)
{
	return latency->count != 0 ? latency->total / latency->count : 0;
}

void print_buckets(const char *name, const uint32_t buckets[CTDB_BUCKETS])
{
	printf(" %s:", name);
	for (size_t i = 0; i < CTDB_BUCKETS; i++) {
		printf(" %u", buckets[i]);
	}
	putchar('\n');
}

void print_latency(const char *name, const struct ctdb_latency *latency)
{
	printf(" %-18s MIN/AVG/MAX     %.6f/%.6f/%.6f sec out of %d\n", name, latency->min,
	       latency_average(latency), latency->max, latency->count);
}
