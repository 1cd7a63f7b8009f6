/* Reads as much of Prometheus's text format as common/metrics.c writes. */
#include "client/cli/monitor/monitor.h"

#include <math.h>
#include <stdlib.h>

#define PREFIX "ferry_"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Cuts a name off `*rest`, and gives the character that has ended it. */
static char *take_name(char **rest, char *end)
{
	char *name = *rest;

	*rest += strspn(name, NAME_CHARACTERS);
	*end = **rest;
	if (*end != '\0') {
		*(*rest)++ = '\0';
	}
	return name;
}

/* NULL unless `*rest` begins with a text in quotes. */
static char *take_quoted(char **rest)
{
	char *text = *rest, *to = text, *from = text + 1;

	if (text[0] != '"') {
		return NULL;
	}
	for (; *from != '"'; *to++ = *from++) {
		from += *from == '\\';
		if (*from == '\0') {
			return NULL;
		}
	}
	*to = '\0';
	*rest = from + 1;
	return text;
}

static bool take_labels(char **rest, json_t **labels)
{
	do {
		char end, *name = take_name(rest, &end);
		const char *text = end == '=' ? take_quoted(rest) : NULL;

		if (text == NULL || (**rest != ',' && **rest != '}')) {
			return false;
		}
		*labels = with_member(*labels, name, json_of_text(text));
	} while (*(*rest)++ == ',');
	return true;
}

static bool add_sample(char *line, json_t **samples)
{
	json_auto_t *labels = json_object();
	char end, *after, *name = take_name(&line, &end);
	double value;

	if (end == '{' ? !take_labels(&line, &labels) : end != ' ') {
		return false;
	}
	value = strtod(line, &after);
	if (after == line || !isfinite(value)) {
		return false;
	}
	*samples = with_item(*samples, json_pack("{s:s, s:O, s:f}", "name", name, "labels", labels,
						 "value", value));
	return true;
}

int samples_parse(char *text, json_t **samples, struct error *error)
{
	char *line;

	*samples = json_array();
	for (unsigned number = 1; (line = strsep(&text, "\n")) != NULL; number++) {
		if (line[0] != '\0' && line[0] != '#' && !add_sample(line, samples)) {
			json_decref(*samples);
			*samples = NULL;
			return error_set(error, EBADMSG, "line %u of the metrics is malformed",
					 number);
		}
	}
	return *samples != NULL ? 0 : error_no_memory(error);
}

json_t *samples_next(const json_t *samples, const char *name, size_t *index)
{
	json_t *sample;

	while ((sample = json_array_get(samples, (*index)++)) != NULL) {
		const char *whole = json_string_value(json_object_get(sample, "name"));

		if (strncmp(whole, PREFIX, strlen(PREFIX)) == 0 &&
		    strcmp(whole + strlen(PREFIX), name) == 0) {
			return sample;
		}
	}
	return NULL;
}

const char *sample_label(const json_t *sample, const char *label)
{
	const char *text =
		json_string_value(json_object_get(json_object_get(sample, "labels"), label));

	return text != NULL ? text : "";
}

double sample_value(const json_t *sample)
{
	return json_number_value(json_object_get(sample, "value"));
}
