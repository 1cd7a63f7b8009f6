#include "common/lookup.h"

#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"

#define IN_ORDER_MS 1000

/* The thread's own. */
struct question {
	char name[MAX_HOST_NAME + 1];
	int family;
	uint16_t port;
	int fd;
};

int addresses_find(const struct addresses *addresses, const union address *host)
{
	for (unsigned i = 0; i < addresses->count; i++) {
		if (address_same_host(&addresses->list[i], host)) {
			return (int)i;
		}
	}
	return -1;
}

static int compare(const void *a, const void *b)
{
	int order = address_is_loopback(a) - address_is_loopback(b);

	return order != 0 ? order : address_compare(a, b);
}

void lookup_now(const char *name, int family, uint16_t port, struct lookup_answer *answer)
{
	const struct addrinfo hints = { .ai_family = family, .ai_socktype = SOCK_STREAM };
	struct addresses *found = &answer->found;
	struct addrinfo *all;
	int ret = getaddrinfo(name, NULL, &hints, &all);

	*answer = (struct lookup_answer){ 0 };
	if (ret != 0) {
		error_format(&answer->error, "cannot look up %s: %s", name, gai_strerror(ret));
		return;
	}
	for (const struct addrinfo *one = all; one != NULL; one = one->ai_next) {
		const union address address = address_of(one->ai_addr);

		if (found->count < MAX_HOST_ADDRESSES && addresses_find(found, &address) < 0) {
			found->list[found->count++] = address_with_port(&address, port);
		}
	}
	freeaddrinfo(all);
	qsort(found->list, found->count, sizeof(found->list[0]), compare);
}

static void *run_thread(void *arg)
{
	struct question *question = arg;
	struct lookup_answer answer;

	lookup_now(question->name, question->family, question->port, &answer);
	send(question->fd, &answer, sizeof(answer), MSG_NOSIGNAL);
	close(question->fd);
	free(question);
	return NULL;
}

static int start_thread(struct question *question)
{
	sigset_t all, before;
	pthread_t thread;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	ret = pthread_create(&thread, NULL, run_thread, question);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (ret == 0) {
		pthread_detach(thread);
	}
	return ret;
}

int lookup_start(const char *name, int family, uint16_t port)
{
	struct question *question = malloc(sizeof(*question));
	int ends[2], ret;

	if (question == NULL || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
		free(question);
		return -1;
	}
	*question = (struct question){ .family = family, .port = port, .fd = ends[1] };
	snprintf(question->name, sizeof(question->name), "%s", name);
	ret = start_thread(question);
	if (ret != 0) {
		free(question);
		close(ends[0]);
		close(ends[1]);
		errno = ret;
		return -1;
	}
	return ends[0];
}

void lookup_read(int fd, struct lookup_answer *answer)
{
	if (TEMP_FAILURE_RETRY(recv(fd, answer, sizeof(*answer), 0)) != sizeof(*answer)) {
		*answer = (struct lookup_answer){ .error = { "the lookup has given no answer" } };
	}
}

/* The node whose answer is next, or `count` if none is awaited. */
static uint32_t await_next(struct pollfd *waits, uint32_t count, uint64_t in_order_until_ms)
{
	uint64_t now_ms = clock_now_ms();
	uint32_t first = 0;

	while (first < count && waits[first].fd < 0) {
		first++;
	}
	if (first == count ||
	    poll(&waits[first], 1, (int)(MAX(in_order_until_ms, now_ms) - now_ms)) == 1) {
		return first;
	}
	TEMP_FAILURE_RETRY(poll(waits, count, -1));
	for (uint32_t pnn = first; pnn < count; pnn++) {
		if (waits[pnn].revents != 0) {
			return pnn;
		}
	}
	return first;
}

static void look_up_names(const struct node_list *nodes, lookup_node_fn fn, void *arg)
{
	uint64_t in_order_until_ms = clock_now_ms() + IN_ORDER_MS;
	uint32_t count = nodes->map->count, pnn;
	struct pollfd waits[MAX_NODES];
	struct lookup_answer answer;
	bool done = false;

	for (pnn = 0; pnn < count; pnn++) {
		const char *name = nodes->names[pnn];
		uint16_t port = address_port(&nodes->map->nodes[pnn].address);

		waits[pnn] = (struct pollfd){ .fd = -1, .events = POLLIN };
		/* With no thread to be had, there is only waiting. */
		if (!done && name != NULL &&
		    (waits[pnn].fd = lookup_start(name, AF_UNSPEC, port)) < 0) {
			lookup_now(name, AF_UNSPEC, port, &answer);
			done = fn(arg, pnn, &answer);
		}
	}
	while (!done && (pnn = await_next(waits, count, in_order_until_ms)) < count) {
		lookup_read(waits[pnn].fd, &answer);
		close(waits[pnn].fd);
		waits[pnn].fd = -1;
		done = fn(arg, pnn, &answer);
	}
	for (pnn = 0; pnn < count; pnn++) {
		if (waits[pnn].fd >= 0) {
			close(waits[pnn].fd);
		}
	}
}

void lookup_nodes(const struct node_list *nodes, lookup_node_fn fn, void *arg)
{
	for (uint32_t pnn = 0; pnn < nodes->map->count; pnn++) {
		const struct lookup_answer written = {
			.found = { 1, { nodes->map->nodes[pnn].address } },
		};

		if (nodes_has(nodes->map, pnn) && nodes->names[pnn] == NULL &&
		    fn(arg, pnn, &written)) {
			return;
		}
	}
	look_up_names(nodes, fn, arg);
}
