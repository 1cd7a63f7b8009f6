/*
 * What is wrong with the configuration. Readers note each problem here and go on, so that the
 * daemon can stop at the first error and `ctdb checkconfig` can list them all.
 */
#pragma once

#include <stdbool.h>
#include <talloc.h>

#include "common/error.h"

enum severity {
	SEVERITY_WARNING,
	SEVERITY_ERROR,
	SEVERITIES,
};

struct finding {
	enum severity severity;
	const char *text;
};

/* Start with a zeroed one, and end with findings_settle() or by freeing `list`. */
struct findings {
	struct finding *list; /* A talloc array, of the first thousand. */
	unsigned counts[SEVERITIES];
	struct error first_error;
};

/* Where a reader is. */
struct place {
	struct findings *findings;
	const char *path; /* May be NULL. */
	unsigned line;	  /* 0 for the whole file. */
};

void place_note(const struct place *place, enum severity severity, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define place_warning(place, ...) place_note(place, SEVERITY_WARNING, __VA_ARGS__)
#define place_error(place, ...) place_note(place, SEVERITY_ERROR, __VA_ARGS__)

/* For a text that names its own subject. */
#define findings_warning(all, ...) place_warning(&(struct place){ .findings = (all) }, __VA_ARGS__)
#define findings_error(all, ...) place_error(&(struct place){ .findings = (all) }, __VA_ARGS__)

void findings_log_warnings(const struct findings *findings);

/* Frees the list. Gives EINVAL and the first error, if there was one. */
int findings_settle(struct findings *findings, struct error *error);
