#include "client/cli/json.h"

#include <nettle/base16.h>

#include "client/cli/output.h"
#include "common/blob.h"
#include "common/clock.h"
#include "common/text.h"

/* Enough for microseconds since 1970. One more would show the binary fraction of 0.1. */
#define DIGITS 16

int print_json(json_t *value, struct error *error)
{
	if (value == NULL) {
		return error_no_memory(error);
	}
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(DIGITS));
	putchar('\n');
	json_decref(value);
	return 0;
}

json_t *with_item(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) != 0) {
		json_decref(array);
		return NULL;
	}
	return array;
}

json_t *with_member(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) != 0) {
		json_decref(object);
		return NULL;
	}
	return object;
}

json_t *json_of_text(const char *text)
{
	json_t *string;
	char *copy;

	if (text == NULL) {
		return json_null();
	}
	copy = talloc_strdup(NULL, text);
	for (char *c = copy; c != NULL && *c != '\0';) {
		size_t length = text_printable_length(c);

		if (length == 0 && *c != '\n' && *c != '\t') {
			*c = '?';
		}
		c += MAX(length, 1);
	}
	string = json_string(copy);
	talloc_free(copy);
	return string;
}

json_t *json_of_remark(const char *text)
{
	return json_of_text(text != NULL && text[0] != '\0' ? text : NULL);
}

json_t *json_of_lines(char *text)
{
	json_t *lines = json_array();

	while (text != NULL && text[0] != '\0') {
		lines = with_item(lines, json_of_text(strsep(&text, "\n")));
	}
	return lines;
}

json_t *json_of_hex(struct bytes bytes)
{
	struct blob *digits = blob_new(NULL);
	char *text = digits != NULL ? (char *)blob_extend(digits, 2 * bytes.size + 1) : NULL;
	json_t *string = NULL;

	if (text != NULL) {
		base16_encode_update(text, bytes.size, bytes.data);
		string = json_stringn_nocheck(text, 2 * bytes.size);
	}
	talloc_free(digits);
	return string;
}

json_t *json_of_number(uint64_t number)
{
	return number <= INT64_MAX ? json_integer((json_int_t)number) : json_real((double)number);
}

json_t *json_if(bool known, uint64_t number)
{
	return known ? json_of_number(number) : json_null();
}

json_t *json_of_pnn(uint32_t pnn)
{
	return json_if(pnn != CTDB_UNKNOWN_PNN, pnn);
}

json_t *json_of_time(const struct timeval *when)
{
	return timerisset(when) ? json_real(seconds_between(&(struct timeval){ 0 }, when))
				: json_null();
}

json_t *json_of_latency(const struct ctdb_latency *latency)
{
	return json_pack("{s:i, s:f, s:f, s:f}", "count", latency->count, "min_s", latency->min,
			 "average_s", latency_average(latency), "max_s", latency->max);
}

json_t *json_of_buckets(const uint32_t buckets[CTDB_BUCKETS])
{
	json_t *counts = json_array();

	for (size_t i = 0; i < CTDB_BUCKETS; i++) {
		counts = with_item(counts, json_of_number(buckets[i]));
	}
	return counts;
}
