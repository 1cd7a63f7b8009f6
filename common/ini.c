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

static int parse_line(char *line, struct ini_entry *entry, ini_entry_fn fn, void *arg,
		      struct error *error)
{
	char *separator = strchr(line, line[0] == '[' ? ']' : '=');

	if (separator == NULL || separator == line) {
		return error_set(error, EINVAL,
				 "expected \"[section]\" or \"key = value\", not \"%s\"", line);
	}
	*separator = '\0';
	if (line[0] == '[') {
		const char *rest = text_trim(separator + 1);

		entry->section = text_trim(line + 1);
		if (rest[0] != '\0' && rest[0] != '#' && rest[0] != ';') {
			return error_set(error, EINVAL, "\"%s\" needs a line of its own", rest);
		}
		return 0;
	}
	entry->key = text_trim(line);
	entry->value = text_trim(separator + 1);
	return fn(arg, entry, error);
}

int ini_read(const char *path, ini_entry_fn fn, void *arg, struct error *error)
{
	struct ini_entry entry = { .path = path, .section = "" };
	char *text = NULL, *rest, *line;
	unsigned lines_read = 0;
	int ret = text_read_file(NULL, path, &text, error);

	if (ret != 0) {
		return ret == ENOENT ? 0 : ret;
	}
	rest = text;
	while (ret == 0 && (line = text_next_line(&rest)) != NULL) {
		entry.line = ++lines_read;
		if (line[0] == '#' || line[0] == ';') {
			continue;
		}
		join_continuations(line, &rest, &lines_read);
		collapse_blanks(line);
		line = text_trim(line);
		if (line[0] != '\0') {
			ret = parse_line(line, &entry, fn, arg, error);
		}
	}
	talloc_free(text);
	return ret == 0 ? 0 : error_prefix(error, ret, "%s:%u", path, entry.line);
}
