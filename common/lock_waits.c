#include "common/lock_waits.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"

#define VERSION 1

static const char *find_field(const char *status, const char *label)
{
	const char *found = strstr(status, label);

	return found != NULL ? found + strlen(label) : "";
}

struct lock_holder lock_holder_of(pid_t thread)
{
	struct lock_holder holder = { .pid = thread };
	char path[32], status[256] = "";
	const char *name;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/status", thread);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		return holder;
	}
	if (read(fd, status, sizeof(status) - 1) > 0) {
		name = find_field(status, "Name:\t");
		snprintf(holder.command, sizeof(holder.command), "%.*s", (int)strcspn(name, "\n"),
			 name);
		holder.pid = (int32_t)strtol(find_field(status, "\nTgid:\t"), NULL, 10);
	}
	close(fd);
	return holder;
}

struct lock_text lock_holder_text(const struct lock_holder *holder)
{
	struct lock_text out = { "an unknown process" };

	if (holder->pid != 0) {
		snprintf(out.text, sizeof(out.text), "pid %d (%s)", holder->pid,
			 holder->command[0] != '\0' ? holder->command : "unknown");
	}
	return out;
}

static void print_waiter(FILE *out, const struct lock_wait *wait)
{
	static const char *const names[WAITER_KINDS] = {
		[WAITER_CLIENT] = "pid",
		[WAITER_NODE] = "node",
		[WAITER_SCAN] = "a traverse or a scan",
		[WAITER_COMMIT] = "a commit or a catch-up",
		[WAITER_EMPTYING] = "the emptying of the file",
	};

	fputs(names[wait->waiter], out);
	if (wait->waiter <= WAITER_NODE) {
		fprintf(out, " %u", wait->waiter_id);
	}
}

static void print_wanted(FILE *out, const struct lock_wait *wait)
{
	if (wait->key_size > 0) {
		fputs("key \"", out);
		text_print_escaped(out, bytes_of(wait->key, MIN(wait->key_size, LOCK_KEY_SHOWN)));
		fprintf(out, "\"%s in ", wait->key_size > LOCK_KEY_SHOWN ? "..." : "");
	}
	if (wait->chain != LOCK_WHOLE_FILE) {
		fprintf(out, "chain %u of ", wait->chain);
	}
	fputs(wait->db_name, out);
}

struct lock_text lock_wait_text(const struct lock_wait *wait)
{
	struct lock_text text = { "out of memory" };
	FILE *out = fmemopen(text.text, sizeof(text.text) - 1, "w");

	if (out != NULL) {
		print_waiter(out, wait);
		fprintf(out, " has waited %.1f s for ", (double)wait->waited_ms / 1000);
		print_wanted(out, wait);
		fprintf(out, ", locked by %s", lock_holder_text(&wait->holder).text);
		fclose(out);
	}
	return text;
}

static size_t list_size(uint32_t count)
{
	return sizeof(struct lock_waits) + count * sizeof(struct lock_wait);
}

struct lock_waits *lock_waits_new(TALLOC_CTX *mem_ctx)
{
	struct lock_waits *list = talloc_size(mem_ctx, list_size(LOCK_WAITS_SHOWN));

	if (list != NULL) {
		*list = (struct lock_waits){ .version = VERSION };
	}
	return list;
}

struct bytes lock_waits_bytes(const struct lock_waits *list)
{
	return bytes_of(list, list_size(list->count));
}

static void tame(char *name, size_t size)
{
	name[size - 1] = '\0';
	text_make_printable(name);
}

int lock_waits_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct lock_waits **list)
{
	struct lock_waits head;

	if (fixed_decode(bytes, &head, sizeof(head)) != 0 || head.version != VERSION ||
	    bytes.size < list_size(head.count)) {
		return EBADMSG;
	}
	*list = talloc_memdup(mem_ctx, bytes.data, list_size(head.count));
	if (*list == NULL) {
		return ENOMEM;
	}
	for (uint32_t i = 0; i < head.count; i++) {
		struct lock_wait *wait = &(*list)->waits[i];

		if (wait->waiter >= WAITER_KINDS) {
			TALLOC_FREE(*list);
			return EBADMSG;
		}
		tame(wait->db_name, sizeof(wait->db_name));
		tame(wait->holder.command, sizeof(wait->holder.command));
	}
	return 0;
}
