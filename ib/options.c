#include "ib/options.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ib/error.h"
#include "ib/wire.h"

#define HOUR_MS (60 * 60 * 1000)
#define FIELD(name) #name, offsetof(struct ibw_options, name)

static const struct option_row {
	const char *name;
	size_t offset;
	uint32_t initial, min, max, multiple_of;
} rows[] = {
	{ FIELD(max_send_wr), 16, 4, 4096, 1 },
	{ FIELD(max_recv_wr), 16, IBW_MIN_WINDOW, IBW_MAX_WINDOW, 1 },
	{ FIELD(recv_bufsize), 32768, IBW_MIN_FRAME, IBW_MAX_FRAME, IBW_ALIGNMENT },
	{ FIELD(max_inline), 256, 0, 4096, 1 },
	{ FIELD(max_queued_bytes), 4 << 20, 0, 1 << 30, 1 },
	{ FIELD(max_recv_message), IBW_MAX_MESSAGE, 0, IBW_MAX_MESSAGE, 1 },
	{ FIELD(idle_ms), 1000, 1, HOUR_MS, 1 },
	{ FIELD(connect_timeout_ms), 5000, 1, HOUR_MS, 1 },
	{ FIELD(keepalive_ms), 2000, 0, HOUR_MS, 1 },
	{ FIELD(keepalive_probes), 5, 1, 1000, 1 },
	{ FIELD(ack_timeout), 17, 1, 31, 1 },
};

#define ROW_COUNT (sizeof(rows) / sizeof(rows[0]))

static void store(struct ibw_options *options, const struct option_row *row, uint32_t value)
{
	memcpy((char *)options + row->offset, &value, sizeof(value));
}

static int parse_value(struct ibw_options *options, const struct option_row *row, const char *text)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)text[0]) || *end != '\0' || value < row->min ||
	    value > row->max) {
		return ibw_error(EINVAL, "%s must be a number from %u to %u, not \"%s\"", row->name,
				 row->min, row->max, text);
	}
	if (value % row->multiple_of != 0) {
		return ibw_error(EINVAL, "%s must be a multiple of %u", row->name,
				 row->multiple_of);
	}
	store(options, row, (uint32_t)value);
	return 0;
}

static int parse_attribute(struct ibw_options *options, const struct ibw_initattr *attr)
{
	if (attr->name == NULL || attr->value == NULL) {
		return ibw_error(EINVAL, "an attribute lacks its name or value");
	}
	for (size_t i = 0; i < ROW_COUNT; i++) {
		if (strcmp(rows[i].name, attr->name) == 0) {
			return parse_value(options, &rows[i], attr->value);
		}
	}
	return ibw_error(EINVAL, "there is no attribute \"%s\"", attr->name);
}

int ibw_options_parse(struct ibw_options *options, const struct ibw_initattr *attr, int nattr)
{
	int err = 0;

	for (size_t i = 0; i < ROW_COUNT; i++) {
		store(options, &rows[i], rows[i].initial);
	}
	for (int i = 0; i < nattr && err == 0; i++) {
		err = parse_attribute(options, &attr[i]);
	}
	return err;
}
