#include "common/key_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <nettle/base16.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/digest.h"
#include "common/storage.h"
#include "common/text.h"

#define KEY_DIGITS ((size_t)2 * KEY_SIZE)
#define OPEN_LINE "open = yes\n"
#define HEADING                                                                           \
	"# The keys of a Ferry cluster: secret, and the same on all nodes. Of two, the\n" \
	"# last is the new one. After a change, run `ctdb reloadkeys`.\n"                 \
	"version = 1\n"

struct reading {
	struct keys *keys;
	unsigned line;
	bool has_version;
	unsigned oldest_line, open_line; /* 0 for none. */
};

const struct key *keys_find(const struct keys *keys, const char *id)
{
	for (unsigned i = 0; i < keys->count; i++) {
		if (strcmp(keys->list[i].id.text, id) == 0) {
			return &keys->list[i];
		}
	}
	return NULL;
}

struct error keys_describe(const struct keys *keys)
{
	struct error words = { "no key" };

	if (keys->count > 0) {
		error_format(&words, "key %s%s%s%s", keys->list[0].id.text,
			     keys->count > 1 ? ", old key " : "", keys->list[1].id.text,
			     keys->open ? ", open" : "");
	}
	return words;
}

static struct key_id id_of(const uint8_t secret[KEY_SIZE])
{
	static const char label[] = "Ferry key id";
	const struct iovec parts[] = { iov_of(label, strlen(label)), iov_of(secret, KEY_SIZE) };
	const struct digest digest = digest_of_parts(parts, ARRAY_SIZE(parts));
	struct key_id id = { "" };

	base16_encode_update(id.text, KEY_ID_DIGITS / 2, (const uint8_t *)&digest);
	return id;
}

/* These three return NULL, or what is wrong. */
static const char *take_key(struct reading *reading, const char *digits)
{
	struct keys *keys = reading->keys;
	struct key *key = &keys->list[0];
	struct base16_decode_ctx decoder;
	size_t size;

	if (strlen(digits) != KEY_DIGITS ||
	    strspn(digits, "0123456789abcdefABCDEF") != KEY_DIGITS) {
		return "a key has 64 hexadecimal digits, as `ctdb keygen` writes it";
	}
	if (keys->count == MAX_KEYS) {
		return "there may be two keys at most";
	}
	if (keys->count++ == 0) {
		reading->oldest_line = reading->line;
	}
	keys->list[1] = *key;
	base16_decode_init(&decoder);
	base16_decode_update(&decoder, &size, key->secret, KEY_DIGITS, digits);
	key->id = id_of(key->secret);
	return strcmp(key->id.text, keys->list[1].id.text) != 0 ? NULL : "the key is there twice";
}

static const char *take_open(struct reading *reading, const char *value)
{
	if (reading->open_line != 0) {
		return "\"open\" is there twice";
	}
	reading->open_line = reading->line;
	reading->keys->open = strcasecmp(value, "yes") == 0;
	return reading->keys->open || strcasecmp(value, "no") == 0 ? NULL : "\"open\" is yes or no";
}

static const char *take_line(struct reading *reading, char *line)
{
	const char *name = text_trim(strsep(&line, "="));
	const char *value = line != NULL ? text_trim(line) : "";

	if (!reading->has_version) {
		reading->has_version = true;
		if (strcasecmp(name, "version") != 0) {
			return "a key file begins with \"version = 1\"; `ctdb keygen` writes one";
		}
		return strcmp(value, "1") == 0 ? NULL : "this release reads only version 1";
	}
	if (strcasecmp(name, "key") == 0) {
		return take_key(reading, value);
	}
	return strcasecmp(name, "open") == 0 ? take_open(reading, value)
					     : "expected \"key = ...\" or \"open = ...\"";
}

static int parse(const char *path, char *text, struct reading *reading, struct error *error)
{
	char *line;

	keys_wipe(reading->keys);
	for (reading->line = 1; (line = text_next_line(&text)) != NULL; reading->line++) {
		const char *flaw =
			*text_cut_comment(line) != '\0' ? take_line(reading, line) : NULL;

		if (flaw != NULL) {
			keys_wipe(reading->keys);
			return error_set(error, EINVAL, "%s:%u: %s", path, reading->line, flaw);
		}
	}
	return reading->keys->count > 0 ? 0 : error_set(error, EINVAL, "%s holds no key", path);
}

int key_file_parse(const char *path, char *text, struct keys *keys, struct error *error)
{
	return parse(path, text, &(struct reading){ .keys = keys }, error);
}

static void free_secret(void *memory)
{
	if (memory != NULL) {
		explicit_bzero(memory, talloc_get_size(memory));
		talloc_free(memory);
	}
}

static int check_access(int fd, const char *path, struct error *error)
{
	struct stat info;

	if (fstat(fd, &info) != 0) {
		return error_system(error, "cannot examine %s", path);
	}
	if (!S_ISREG(info.st_mode)) {
		return error_set(error, EINVAL, "the key file %s is not a regular file", path);
	}
	if (info.st_uid != geteuid()) {
		return error_set(error, EPERM, "the key file %s belongs to user %u, not to user %u",
				 path, info.st_uid, geteuid());
	}
	if (info.st_mode & (S_IRWXG | S_IRWXO)) {
		return error_set(error, EPERM,
				 "others have access to the key file %s (mode %04o); use chmod 600",
				 path, info.st_mode & ALLPERMS);
	}
	return 0;
}

static int read_text(const char *path, char **text, struct error *error)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), ret;
	struct text_buffer *buffer;

	if (fd < 0) {
		return error_system(error, "cannot open the key file %s", path);
	}
	buffer = talloc_zero(NULL, struct text_buffer);
	ret = buffer != NULL ? check_access(fd, path, error) : error_no_memory(error);
	if (ret == 0 && (ret = text_read_more(fd, path, buffer, error)) == 0) {
		ret = text_finish(NULL, path, buffer, text, error);
	}
	free_secret(buffer);
	close(fd);
	return ret;
}

static int read_file(const char *path, struct reading *reading, struct error *error)
{
	char *text = NULL;
	int ret = read_text(path, &text, error);

	if (ret == 0) {
		ret = parse(path, text, reading, error);
	}
	free_secret(text);
	return ret;
}

int key_file_read(const char *path, struct keys *keys, struct error *error)
{
	return read_file(path, &(struct reading){ .keys = keys }, error);
}

/* What a file is to be: `text` without one of its lines, and then new lines. */
struct draft {
	const char *text;
	unsigned omitted_line;
	bool adds_open, adds_key;
};

/* These two return false with errno set. */
static bool write_key(int fd)
{
	uint8_t secret[KEY_SIZE];
	char digits[KEY_DIGITS + 1] = "";
	bool ok = getrandom(secret, sizeof(secret), 0) == sizeof(secret);

	if (ok) {
		base16_encode_update(digits, sizeof(secret), secret);
		ok = dprintf(fd, "key = %s\n", digits) > 0;
	}
	explicit_bzero(secret, sizeof(secret));
	explicit_bzero(digits, sizeof(digits));
	return ok;
}

static bool write_draft(int fd, const struct draft *draft)
{
	const char *rest = draft->text;

	for (unsigned line = 1; *rest != '\0'; line++) {
		int length = (int)strcspn(rest, "\n");

		if (line != draft->omitted_line && dprintf(fd, "%.*s\n", length, rest) < 0) {
			return false;
		}
		rest += length + (rest[length] == '\n');
	}
	return (!draft->adds_open || dprintf(fd, OPEN_LINE) > 0) &&
	       (!draft->adds_key || write_key(fd)) && fchmod(fd, 0600) == 0 && fsync(fd) == 0;
}

/* A reader finds the old file or the whole new one, also after a crash. */
static int install(const char *path, const struct draft *draft, bool replace, struct error *error)
{
	char name[PATH_MAX + sizeof(".XXXXXX")];
	int fd, ret = 0;

	snprintf(name, sizeof(name), "%s.XXXXXX", path);
	fd = mkostemp(name, O_CLOEXEC);
	if (fd < 0) {
		return error_system(error, "cannot create %s", path);
	}
	if (!write_draft(fd, draft)) {
		ret = error_system(error, "cannot write %s", path);
	} else if ((replace ? rename(name, path) : link(name, path)) != 0) {
		ret = error_system(error, "cannot create %s", path);
	}
	close(fd);
	unlink(name);
	return ret != 0 ? ret : storage_sync_directory(dirname(name), error);
}

int key_file_create(const char *path, bool open, struct keys *keys, struct error *error)
{
	const struct draft draft = { .text = HEADING, .adds_open = open, .adds_key = true };
	int ret = install(path, &draft, false, error);

	return ret != 0 ? ret : key_file_read(path, keys, error);
}

static int plan(const char *path, enum key_edit edit, const struct reading *reading,
		struct draft *draft, struct error *error)
{
	if (edit == KEY_ADD && reading->keys->count == MAX_KEYS) {
		return error_set(error, EINVAL, "%s has two keys already; drop the old one first",
				 path);
	}
	if (edit == KEY_DROP && reading->keys->count == 1) {
		return error_set(error, EINVAL, "%s has only one key", path);
	}
	*draft = (struct draft){ .adds_key = edit == KEY_ADD, .adds_open = edit == KEY_OPEN };
	if (edit != KEY_ADD) {
		draft->omitted_line = edit == KEY_DROP ? reading->oldest_line : reading->open_line;
	}
	return 0;
}

int key_file_edit(const char *path, enum key_edit edit, struct keys *keys, struct error *error)
{
	struct reading reading = { .keys = keys };
	char target[PATH_MAX], *text = NULL;
	struct draft draft;
	int ret = read_file(path, &reading, error);

	if (ret != 0 || (ret = plan(path, edit, &reading, &draft, error)) != 0) {
		return ret;
	}
	if (realpath(path, target) == NULL) {
		return error_system(error, "cannot find %s", path);
	}
	ret = read_text(target, &text, error);
	if (text != NULL) {
		draft.text = text;
		ret = install(target, &draft, true, error);
	}
	free_secret(text);
	return ret != 0 ? ret : key_file_read(path, keys, error);
}
