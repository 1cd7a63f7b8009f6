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

bool text_has_mark(const char *text)
{
	return strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0;
}

static int copy_out(TALLOC_CTX *mem_ctx, const char *name, const struct text_buffer *buffer,
		    char **text, struct error *error)
{
	if (memchr(buffer->data, '\0', buffer->size) != NULL) {
		return error_set(error, EINVAL, "%s holds NUL bytes; save it as UTF-8, not UTF-16",
				 name);
	}
	*text = talloc_strndup(mem_ctx, buffer->data, buffer->size);
	return *text != NULL ? 0 : error_no_memory(error);
}

/* Passes `ret` on, and leaves `*text` alone after a failure. */
static int tidy(int ret, char **text)
{
	char *out = ret == 0 ? *text : NULL;

	if (out == NULL) {
		return ret;
	}
	for (const char *c = out + (text_has_mark(out) ? strlen(BYTE_ORDER_MARK) : 0); *c != '\0';
	     c++) {
		if (c[0] != '\r') {
			*out++ = c[0];
		} else if (c[1] != '\n') {
			*out++ = '\n';
		}
	}
	*out = '\0';
	return 0;
}

int text_finish(TALLOC_CTX *mem_ctx, const char *name, struct text_buffer *buffer, char **text,
		struct error *error)
{
	return tidy(copy_out(mem_ctx, name, buffer, text, error), text);
}

/* Closes `fd`. */
static int read_all(TALLOC_CTX *mem_ctx, int fd, const char *name, char **text, struct error *error)
{
	struct text_buffer *buffer = talloc(mem_ctx, struct text_buffer);
	int ret;

	if (buffer == NULL) {
		close(fd);
		return error_no_memory(error);
	}
	buffer->size = 0; /* Clearing the rest would touch a whole MiB for each file. */
	ret = text_read_more(fd, name, buffer, error);
	close(fd);
	if (ret == 0) {
		ret = copy_out(mem_ctx, name, buffer, text, error);
	}
	talloc_free(buffer);
	return ret;
}

int text_read_verbatim(TALLOC_CTX *mem_ctx, const char *path, char **text, struct error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		return error_system(error, "cannot open %s", path);
	}
	return read_all(mem_ctx, fd, path, text, error);
}

int text_read_file(TALLOC_CTX *mem_ctx, const char *path, char **text, struct error *error)
{
	return tidy(text_read_verbatim(mem_ctx, path, text, error), text);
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

/* Sends the descriptors from standard output up to `last_fd` to `output`. */
static int spawn_with_output(char *const *argv, const posix_spawnattr_t *attributes, int output,
			     int last_fd, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	int ret = argv[0] != NULL ? posix_spawn_file_actions_init(&actions) : ENOENT;

	if (ret != 0) {
		return ret;
	}
	for (int fd = STDOUT_FILENO; fd <= last_fd && ret == 0; fd++) {
		ret = posix_spawn_file_actions_adddup2(&actions, output, fd);
	}
	if (ret == 0) {
		ret = posix_spawnp(pid, argv[0], &actions, attributes, argv, environ);
	}
	posix_spawn_file_actions_destroy(&actions);
	return ret;
}

static int spawn(const char *name, char *const *argv, const posix_spawnattr_t *attributes,
		 int last_fd, pid_t *pid, int *output, struct error *error)
{
	int ends[2], ret;

	if (pipe2(ends, O_CLOEXEC) != 0) {
		return error_system(error, "cannot run \"%s\"", name);
	}
	ret = spawn_with_output(argv, attributes, ends[1], last_fd, pid);
	close(ends[1]);
	if (ret != 0) {
		close(ends[0]);
		return error_set(error, ret, "cannot run \"%s\": %s", name, strerror(ret));
	}
	*output = ends[0];
	return 0;
}

int text_spawn(const char *command, const posix_spawnattr_t *attributes, pid_t *pid, int *output,
	       struct error *error)
{
	char *copy = talloc_strdup(NULL, command);
	char **words = copy != NULL ? text_split_words(copy, copy) : NULL;
	int ret = words != NULL
			  ? spawn(command, words, attributes, STDOUT_FILENO, pid, output, error)
			  : error_no_memory(error);

	talloc_free(copy);
	return ret;
}

static int collect(TALLOC_CTX *mem_ctx, const char *name, pid_t pid, int output, char **text,
		   struct error *error)
{
	int status, ret = tidy(read_all(mem_ctx, output, name, text, error), text);

	if (ret != 0) {
		kill(pid, SIGKILL);
	}
	if ((TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid || status != 0) && ret == 0) {
		return error_set(error, EIO, "the command \"%s\" failed", name);
	}
	return ret;
}

int text_read_command(TALLOC_CTX *mem_ctx, const char *command, char **text, struct error *error)
{
	int output = -1;
	pid_t pid = 0;
	int ret = text_spawn(command, NULL, &pid, &output, error);

	return ret != 0 ? ret : collect(mem_ctx, command, pid, output, text, error);
}

int text_run(TALLOC_CTX *mem_ctx, const char *const *argv, char **text, struct error *error)
{
	int output = -1;
	pid_t pid = 0;
	int ret = spawn(argv[0], (char *const *)argv, NULL, STDERR_FILENO, &pid, &output, error);

	return ret != 0 ? ret : collect(mem_ctx, argv[0], pid, output, text, error);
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

bool text_to_decimal(const char *text, uint32_t max, uint32_t *number)
{
	size_t digits = strspn(text, "0123456789");
	uint64_t value = strtoull(text, NULL, 10);

	*number = (uint32_t)value;
	return digits > 0 && text[digits] == '\0' && value <= max;
}

enum {
	LINE_SEPARATOR = 0x2028,
	PARAGRAPH_SEPARATOR = 0x2029,
	FIRST_SURROGATE = 0xD800,
	LAST_SURROGATE = 0xDFFF,
	LAST_CODE_POINT = 0x10FFFF,
};

size_t text_printable_length(const char *text)
{
	static const uint32_t least[] = { [2] = 0xA0, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
	uint32_t code = bytes[0] & (0xFF >> length);

	if (bytes[0] < 0xC0) {
		return bytes[0] >= ' ' && bytes[0] <= '~';
	}
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xC0) != 0x80) {
			return 0;
		}
		code = code << 6 | (bytes[i] & 0x3F);
	}
	if (code == LINE_SEPARATOR || code == PARAGRAPH_SEPARATOR ||
	    (code >= FIRST_SURROGATE && code <= LAST_SURROGATE)) {
		return 0;
	}
	return code >= least[length] && code <= LAST_CODE_POINT ? length : 0;
}

void text_make_printable(char *text)
{
	while (*text != '\0') {
		size_t length = text_printable_length(text);

		if (length == 0) {
			*text = '?';
		}
		text += MAX(length, 1);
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
