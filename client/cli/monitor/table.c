/* A frame of `ctdb top` as text, for 80 columns unless addresses are long. */
#include "client/cli/monitor/monitor.h"

#define MIN_ROWS 3
#define LINES_BESIDE_ROWS 7

struct column {
	const char *title, *field;
	double scale; /* Of a number; 0 for text. */
};

static const struct column node_columns[] = {
	{ "NODE", "pnn", 1 },
	{ "STATE", "state", 0 },
	{ "LEASE", "lease_margin_s", 1 },
	{ "CONNS", "clients", 1 },
	{ "IPS", "addresses", 1 },
	{ "CALL/s", "calls_per_s", 1 },
	{ "CALL ms", "call_s", 1e3 },
	{ "COMMIT/s", "commits_per_s", 1 },
	{ "MSG/s", "messages_per_s", 1 },
	{ "WAITS", "lock_waits", 1 },
	{ 0 },
};

static const struct column link_columns[] = {
	{ "LINK", "pnn", 1 },
	{ "KIND", "kind", 0 },
	{ "FROM", "local", 0 },
	{ "STATE", "state", 0 },
	{ "RTT ms", "round_trip_s", 1e3 },
	{ "OUT B/s", "sent_per_s", 1 },
	{ "IN B/s", "received_per_s", 1 },
	{ 0 },
};

static const struct column key_columns[] = {
	{ "NODE", "pnn", 1 },
	{ "CALL/s", "calls_per_s", 1 },
	{ "DATABASE", "database", 0 },
	{ "HOT KEY", "key", 0 },
	{ 0 },
};

struct cell {
	char text[256];
};

static struct cell cell_of(const json_t *value, double scale)
{
	double number = json_number_value(value) * scale;
	struct cell cell = { "-" };

	if (json_is_string(value)) {
		snprintf(cell.text, sizeof(cell.text), "%s", json_string_value(value));
	} else if (json_is_integer(value)) {
		snprintf(cell.text, sizeof(cell.text), "%" JSON_INTEGER_FORMAT,
			 json_integer_value(value));
	} else if (number >= 1e4) {
		snprintf(cell.text, sizeof(cell.text), number >= 1e7 ? "%.0fM" : "%.0fk",
			 number / (number >= 1e7 ? 1e6 : 1e3));
	} else if (json_is_real(value)) {
		snprintf(cell.text, sizeof(cell.text), "%.*f", number > 0 && number < 10 ? 2 : 0,
			 number);
	}
	return cell;
}

static struct cell cell_in(const json_t *row, const struct column *column)
{
	return cell_of(json_object_get(row, column->field), column->scale);
}

/* Negative for text, which stands on the left. */
static int width_of(const json_t *rows, const struct column *column)
{
	size_t width = strlen(column->title);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		width = MAX(width, strlen(cell_in(json_array_get(rows, i), column).text));
	}
	return column->scale != 0 ? (int)width : column[1].title != NULL ? -(int)width : 0;
}

/* Returns how many rows it has printed. */
static size_t print_table(FILE *out, const json_t *rows, const struct column *columns,
			  size_t max_rows)
{
	size_t shown = MIN(json_array_size(rows), MAX(max_rows, MIN_ROWS));
	int widths[ARRAY_SIZE(node_columns)] = { 0 };

	fputc('\n', out);
	for (size_t c = 0; columns[c].title != NULL; c++) {
		widths[c] = width_of(rows, &columns[c]);
		fprintf(out, "%s%*s", c > 0 ? "  " : "", widths[c], columns[c].title);
	}
	if (shown < json_array_size(rows)) {
		fprintf(out, "  (%zu of %zu)", shown, json_array_size(rows));
	}
	fputc('\n', out);
	for (size_t i = 0; i < shown; i++) {
		for (size_t c = 0; columns[c].title != NULL; c++) {
			fprintf(out, "%s%*s", c > 0 ? "  " : "", widths[c],
				cell_in(json_array_get(rows, i), &columns[c]).text);
		}
		fputc('\n', out);
	}
	return shown;
}

static size_t less(size_t from, size_t count)
{
	return from - MIN(from, count);
}

void frame_print(FILE *out, const json_t *frame, size_t max_lines)
{
	size_t room = less(max_lines, LINES_BESIDE_ROWS);

	fprintf(out, "Seen from node %s: generation %s, leader %s\n",
		cell_of(json_object_get(frame, "pnn"), 1).text,
		cell_of(json_object_get(frame, "generation"), 1).text,
		cell_of(json_object_get(frame, "leader"), 1).text);
	room = less(room, print_table(out, json_object_get(frame, "nodes"), node_columns,
				      less(room, 2 * MIN_ROWS)));
	room = less(room, print_table(out, json_object_get(frame, "links"), link_columns,
				      less(room, MIN_ROWS)));
	print_table(out, json_object_get(frame, "hot_keys"), key_columns, room);
}
