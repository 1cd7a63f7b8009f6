#include "common/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

int text_read_more(int fd, const char *name, struct text_buffer *buffer, struct error *error)
{
	ssize_t got;

	while ((got = TEMP_FAILURE_RETRY(read(fd, buffer->data + buffer->size,
					      sizeof(buffer->data) - buffer->size))) > 0) {
		buffer->size += got;
		if (buffer->size > TEXT_MAX_SIZE) {
			return error_set(error, EFBIG, "%s is larger than 1 MiB", name);
		}
	}
	return got < 0 ? error_system(error, "cannot read %s", name) : 0;
}

int text_finish(TALLOC_CTX *mem_ctx, const char *name, struct text_buffer *buffer, char **text,
		struct error *error)
{
	size_t mark = strlen(BYTE_ORDER_MARK);
	char *data = buffer->data;

	if (memchr(data, '\0', buffer->size) != NULL) {
		return error_set(error, EINVAL, "%s holds NUL bytes; save it as UTF-8, not UTF-16",
				 name);
	}
	data[buffer->size] = '\0';
	for (char *c = data; (c = strchr(c, '\r')) != NULL; c++) {
		*c = c[1] == '\n' ? ' ' : '\n';
	}
	*text = talloc_strdup(mem_ctx,
			      data + (strncmp(data, BYTE_ORDER_MARK, mark) == 0 ? mark : 0));
	return *text != NULL ? 0 : error_no_memory(error);
}

/* Closes `fd`. */
static int read_text(TALLOC_CTX *mem_ctx, int fd, const char *name, char **text,
		     struct error *error)
{
	struct text_buffer *buffer = talloc_zero(mem_ctx, struct text_buffer);
	int ret = buffer != NULL ? text_read_more(fd, name, buffer, error) : error_no_memory(error);

	close(fd);
	if (ret == 0) {
		ret = text_finish(mem_ctx, name, buffer, text, error);
	}
	talloc_free(buffer);
	return ret;
}

int text_read_file(TALLOC_CTX *mem_ctx, const char *path, char **text, struct error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		return error_system(error, "cannot open %s", path);
	}
	return read_text(mem_ctx, fd, path, text, error);
}

char **text_split_words(TALLOC_CTX *mem_ctx, char *text)
{
	char **words = talloc_zero_array(mem_ctx, char *, strlen(text) / 2 + 2);
	char *rest = NULL;

	for (size_t i = 0; words != NULL; i++) {
		words[i] = strtok_r(i == 0 ? text : NULL, " \t", &rest);
		if (words[i] == NULL) {
			break;
		}
	}
	return words;
}

static int spawn_with_output(const char *command, const posix_spawnattr_t *attributes, int output,
			     pid_t *pid)
{
	char *copy = talloc_strdup(NULL, command);
	char **words = copy != NULL ? text_split_words(copy, copy) : NULL;
	posix_spawn_file_actions_t actions;
	int ret = ENOMEM;

	if (words != NULL && posix_spawn_file_actions_init(&actions) == 0) {
		ret = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
		if (ret == 0) {
			ret = words[0] != NULL ? posix_spawnp(pid, words[0], &actions, attributes,
							      words, environ)
					       : ENOENT;
		}
		posix_spawn_file_actions_destroy(&actions);
	}
	talloc_free(copy);
	return ret;
}

int text_spawn(const char *command, const posix_spawnattr_t *attributes, pid_t *pid, int *output,
	       struct error *error)
{
	int ends[2], ret;

	if (pipe2(ends, O_CLOEXEC) != 0) {
		return error_system(error, "cannot run \"%s\"", command);
	}
	ret = spawn_with_output(command, attributes, ends[1], pid);
	close(ends[1]);
	if (ret != 0) {
		close(ends[0]);
		return error_set(error, ret, "cannot run \"%s\": %s", command, strerror(ret));
	}
	*output = ends[0];
	return 0;
}

int text_read_command(TALLOC_CTX *mem_ctx, const char *command, char **text, struct error *error)
{
	int output = -1, status;
	pid_t pid = 0;
	int ret = text_spawn(command, NULL, &pid, &output, error);

	if (ret != 0) {
		return ret;
	}
	ret = read_text(mem_ctx, output, command, text, error);
	if (ret != 0) {
		kill(pid, SIGKILL);
	}
	if ((TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid || status != 0) && ret == 0) {
		TALLOC_FREE(*text);
		return error_set(error, EIO, "the command \"%s\" failed", command);
	}
	return ret;
}

char *text_next_line(char **rest)
{
	char *line = strsep(rest, "\n");

	return line != NULL ? text_trim(line) : NULL;
}

char *text_trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1])) {
		text[--length] = '\0';
	}
	while (isspace((unsigned char)*text)) {
		text++;
	}
	return text;
}

char *text_cut_comment(char *text)
{
	text[strcspn(text, "#;")] = '\0';
	return text_trim(text);
}

bool text_to_number(const char *text, uint64_t max, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)text[0])) {
		return false;
	}
	errno = 0;
	*number = strtoull(text, &end, 0);
	return errno == 0 && *end == '\0' && *number <= max;
}

void text_make_printable(char *text)
{
	for (; *text != '\0'; text++) {
		if (iscntrl((unsigned char)*text)) {
			*text = '?';
		}
	}
}

void text_print_escaped(FILE *out, struct bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++) {
		uint8_t byte = bytes.data[i];

		if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
			fputc(byte, out);
		} else {
			fprintf(out, "\\%02X", byte);
		}
	}
}
