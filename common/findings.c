#include "common/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/log.h"
#include "common/text.h"

#define MAX_LISTED 1000
#define NO_BREAK_SPACE "\xC2\xA0"

/* Without memory a finding is still counted. */
static void add(struct findings *findings, enum severity severity, struct error what)
{
	size_t count = talloc_array_length(findings->list);
	struct finding *list;
	const char *text;

	text_make_printable(what.text);
	if (findings->counts[severity]++ == 0 && severity == SEVERITY_ERROR) {
		findings->first_error = what;
	}
	if (count == MAX_LISTED ||
	    (list = talloc_realloc(NULL, findings->list, struct finding, count + 1)) == NULL) {
		return;
	}
	text = talloc_strdup(list, what.text);
	list[count] = (struct finding){ severity, text != NULL ? text : "out of memory" };
	findings->list = list;
}

void place_note(const struct place *place, enum severity severity, const char *format, ...)
{
	struct error what;
	va_list args;

	va_start(args, format);
	vsnprintf(what.text, sizeof(what.text), format, args);
	va_end(args);
	if (strstr(what.text, NO_BREAK_SPACE) != NULL) {
		const struct error plain = what;

		error_format(&what, "%s (what looks like a blank is a no-break space)", plain.text);
	}
	if (place->line > 0) {
		error_prefix(&what, 0, "%s:%u", place->path, place->line);
	} else if (place->path != NULL) {
		error_prefix(&what, 0, "%s", place->path);
	}
	add(place->findings, severity, what);
}

void findings_log_warnings(const struct findings *findings)
{
	for (size_t i = 0; i < talloc_array_length(findings->list); i++) {
		if (findings->list[i].severity == SEVERITY_WARNING) {
			log_warning("%s", findings->list[i].text);
		}
	}
}

int findings_settle(struct findings *findings, struct error *error)
{
	TALLOC_FREE(findings->list);
	if (findings->counts[SEVERITY_ERROR] == 0) {
		return 0;
	}
	*error = findings->first_error;
	return EINVAL;
}
