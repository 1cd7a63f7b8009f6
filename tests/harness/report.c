/* The report is built as JSON, and the table is drawn from that, so the two always agree. */
#include "tests/harness/report.h"

#include <jansson.h>
#include <stdlib.h>

static const char *const fault_names[FAULT_KINDS] = {
	[FAULT_NONE] = "ok",
	[FAULT_MISSING] = "missing",
	[FAULT_CLOSED] = "closed",
	[FAULT_SILENT] = "silent",
	[FAULT_LOST] = "lost",
	[FAULT_DUPLICATED] = "duplicated",
	[FAULT_REORDERED] = "reordered",
	[FAULT_DAMAGED] = "damaged",
	[FAULT_PROTOCOL] = "protocol",
	[FAULT_INTERRUPTED] = "interrupted",
};

bool report_is_clean(const struct fabric *fabric)
{
	for (size_t i = 0; i < fabric->count; i++) {
		if (fabric->peers[i]->fault.kind != FAULT_NONE) {
			return false;
		}
	}
	return true;
}

static int compare_u64(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

/* The smallest of the sorted round trips that `percent` of them do not exceed. */
static double percentile_us(const struct sender *sender, unsigned percent)
{
	size_t rank = (sender->round_trips * percent + 99) / 100;

	return (double)sender->round_trips_ns[MAX(rank, 1) - 1] / 1000;
}

static json_t *describe_round_trips(const struct sender *sender)
{
	if (sender->round_trips == 0) {
		return json_null();
	}
	qsort(sender->round_trips_ns, sender->round_trips, sizeof(uint64_t), compare_u64);
	return json_pack("{sI sf sf sf sf sf}", "count", (json_int_t)sender->round_trips, "min_us",
			 percentile_us(sender, 0), "p50_us", percentile_us(sender, 50), "p90_us",
			 percentile_us(sender, 90), "p99_us", percentile_us(sender, 99), "max_us",
			 percentile_us(sender, 100));
}

static json_t *describe_flood(const struct sender *sender)
{
	double seconds = (double)sender->flood_ns / 1e9;

	if (sender->flood_ns == 0) {
		return json_null();
	}
	return json_pack("{sI sf sf sf}", "messages", (json_int_t)sender->flood.messages, "seconds",
			 seconds, "messages_per_s", (double)sender->flood.messages / seconds,
			 "bytes_per_s", (double)sender->flood.bytes / seconds);
}

static json_t *describe_volume(uint64_t messages, uint64_t bytes)
{
	return json_pack("{sI sI}", "messages", (json_int_t)messages, "bytes", (json_int_t)bytes);
}

static json_t *describe_peer(const struct peer *peer)
{
	const struct sender *sender = peer->sender;
	json_t *detail =
		peer->fault.kind != FAULT_NONE ? json_string(peer->fault.detail.text) : NULL;

	return json_pack("{ss ss so? so so so so}", "address", address_host(&peer->address).text,
			 "result", fault_names[peer->fault.kind], "detail", detail, "sent",
			 describe_volume(sender->acknowledged.messages, sender->acknowledged.bytes),
			 "received", describe_volume(peer->checker.messages, peer->checker.bytes),
			 "round_trips", describe_round_trips(sender), "flood",
			 describe_flood(sender));
}

static json_t *describe_work(const struct fabric *fabric, const struct endpoint_counters *work)
{
	double messages = 0;

	for (size_t i = 0; i < fabric->count; i++) {
		messages += (double)fabric->peers[i]->sender->flood.messages;
	}
	if (work == NULL || messages == 0) {
		return json_null();
	}
	return json_pack(
		"{sf sf sf sf sf}", "work_requests", (double)work->work_requests / messages,
		"doorbells", (double)work->doorbells / messages, "completions",
		(double)work->completions / messages, "copies", (double)work->copies / messages,
		"registrations", (double)work->registrations / messages);
}

static json_t *describe(const struct fabric *fabric, const struct options *options,
			const struct endpoint_counters *work)
{
	json_t *peers = json_array();

	for (size_t i = 0; i < fabric->count; i++) {
		if (json_array_append_new(peers, describe_peer(fabric->peers[i])) != 0) {
			json_decref(peers);
			return NULL;
		}
	}
	return json_pack("{sb ss ss s{sI sI} so so}", "ok", report_is_clean(fabric), "address",
			 address_host(&fabric->local).text, "via", via_name(options->via), "size",
			 "min", (json_int_t)options->min_size, "max", (json_int_t)options->max_size,
			 "peers", peers, "per_message", describe_work(fabric, work));
}

static const struct column {
	const char *title, *group, *key;
	int width, decimals;
	double unit;
} columns[] = {
	{ "sent", "sent", "messages", 9, 0, 1 },
	{ "received", "received", "messages", 9, 0, 1 },
	{ "p50 us", "round_trips", "p50_us", 7, 0, 1 },
	{ "p90 us", "round_trips", "p90_us", 7, 0, 1 },
	{ "p99 us", "round_trips", "p99_us", 7, 0, 1 },
	{ "max us", "round_trips", "max_us", 7, 0, 1 },
	{ "msg/s", "flood", "messages_per_s", 9, 0, 1 },
	{ "MB/s", "flood", "bytes_per_s", 7, 1, 1e6 },
};

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static void print_row(const json_t *peer, int address_width)
{
	printf("%-*s", address_width, text_at(peer, "address"));
	for (const struct column *c = columns; c < columns + ARRAY_SIZE(columns); c++) {
		const json_t *value = json_object_get(json_object_get(peer, c->group), c->key);

		if (value != NULL) {
			printf(" %*.*f", c->width, c->decimals, json_number_value(value) / c->unit);
		} else {
			printf(" %*s", c->width, "-");
		}
	}
	printf("  %s\n", text_at(peer, "result"));
}

static void print_peers(const json_t *peers)
{
	size_t width = strlen("peer");

	for (size_t i = 0; i < json_array_size(peers); i++) {
		width = MAX(width, strlen(text_at(json_array_get(peers, i), "address")));
	}
	printf("%-*s", (int)width, "peer");
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		printf(" %*s", columns[i].width, columns[i].title);
	}
	printf("  result\n");
	for (size_t i = 0; i < json_array_size(peers); i++) {
		print_row(json_array_get(peers, i), (int)width);
	}
}

static void print_work(json_t *work)
{
	double requests, doorbells, completions, copies, registrations;

	if (json_unpack(work, "{sf sf sf sf sf}", "work_requests", &requests, "doorbells",
			&doorbells, "completions", &completions, "copies", &copies, "registrations",
			&registrations) == 0) {
		printf("Per message: %.3g work requests, %.3g doorbells, %.3g completions, "
		       "%.3g copies, %.3g registrations\n",
		       requests, doorbells, completions, copies, registrations);
	}
}

static void print_table(const json_t *report, const struct options *options)
{
	printf("From %s via %s, messages of %u", text_at(report, "address"), text_at(report, "via"),
	       options->min_size);
	if (options->max_size != options->min_size) {
		printf(" to %u", options->max_size);
	}
	printf(" bytes\n");
	print_peers(json_object_get(report, "peers"));
	print_work(json_object_get(report, "per_message"));
}

static void print_faults(const struct fabric *fabric)
{
	for (size_t i = 0; i < fabric->count; i++) {
		const struct peer *peer = fabric->peers[i];

		if (peer->fault.kind != FAULT_NONE) {
			fprintf(stderr, "ctdb-harness: %s: %s: %s\n",
				address_host(&peer->address).text, fault_names[peer->fault.kind],
				peer->fault.detail.text);
		}
	}
}

int report_print(const struct fabric *fabric, const struct options *options,
		 const struct endpoint_counters *flood_work, struct error *error)
{
	json_t *report = describe(fabric, options, flood_work);
	int ret;

	if (report == NULL) {
		return error_no_memory(error);
	}
	if (options->json) {
		json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
		putchar('\n');
	} else {
		print_table(report, options);
	}
	json_decref(report);
	ret = fflush(stdout) == 0 && !ferror(stdout)
		      ? 0
		      : error_system(error, "cannot write the report");
	print_faults(fabric);
	return ret;
}
