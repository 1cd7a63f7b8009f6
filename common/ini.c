#include "common/ini.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/text.h"

static void collapse_blanks(char *text)
{
	char *out = text;

	for (; *text != '\0'; text++) {
		if (!isspace((unsigned char)text[0])) {
			*out++ = *text;
		} else if (!isspace((unsigned char)text[1])) {
			*out++ = ' ';
		}
	}
	*out = '\0';
}

/* Appends the continuation lines to `line`, which lies before them in the same buffer. */
static void join_continuations(char *line, char **rest, unsigned *lines_read)
{
	size_t length = strlen(line);

	while (length > 0 && line[length - 1] == '\\') {
		char *next = strsep(rest, "\n");

		line[--length] = '\0';
		if (next == NULL) {
			break;
		}
		++*lines_read;
		memmove(line + length, next, strlen(next) + 1);
		text_trim(line);
		length = strlen(line);
	}
}

static void parse_line(char *line, struct ini_entry *entry, ini_entry_fn fn, void *arg)
{
	char *separator = strchr(line, line[0] == '[' ? ']' : '=');

	if (separator == NULL || separator == line) {
		place_error(&entry->place, "expected \"[section]\" or \"key = value\", not \"%s\"",
			    line);
		return;
	}
	*separator = '\0';
	entry->value = text_trim(separator + 1);
	if (line[0] != '[') {
		entry->key = text_trim(line);
	} else {
		entry->key = NULL;
		entry->section = text_trim(line + 1);
		if (text_cut_comment(entry->value)[0] != '\0') {
			place_error(&entry->place, "\"%s\" needs a line of its own", entry->value);
		}
	}
	fn(arg, entry);
}

void ini_read(const char *path, struct findings *findings, ini_entry_fn fn, void *arg)
{
	struct ini_entry entry = { .place = { .findings = findings, .path = path }, .section = "" };
	char *text = NULL, *rest, *line;
	unsigned lines_read = 0;
	struct error error;
	int ret = text_read_file(NULL, path, &text, &error);

	if (ret != 0 && ret != ENOENT) {
		findings_error(findings, "%s", error.text);
	}
	rest = text;
	while ((line = text_next_line(&rest)) != NULL) {
		entry.place.line = ++lines_read;
		if (line[0] == '#' || line[0] == ';') {
			continue;
		}
		join_continuations(line, &rest, &lines_read);
		collapse_blanks(line);
		line = text_trim(line);
		if (line[0] != '\0') {
			parse_line(line, &entry, fn, arg);
		}
	}
	talloc_free(text);
}
