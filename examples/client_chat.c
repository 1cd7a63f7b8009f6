/*
 * Sends a line of text to every node, or prints the first one that arrives:
 *
 *   client_chat          on any number of nodes
 *   client_chat TEXT     on one
 */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "client/client.h"

#define CHAT_SRVID (CTDB_SRVID_TEST_RANGE + 0xC4A7)
#define TIMEOUT_MS 10000

static void on_text(void *arg, UNUSED uint64_t srvid, struct bytes data)
{
	bool *done = arg;

	printf("%.*s\n", (int)data.size, (const char *)data.data);
	*done = true;
}

static void on_disconnect(void *arg, const char *reason)
{
	bool *done = arg;

	fprintf(stderr, "%s\n", reason);
	*done = true;
}

static int hear(struct tevent_context *ev, struct ctdb_client *client, struct error *error)
{
	struct ctdb_listener *listener;
	bool done = false;
	int ret = ctdb_listen(client, client, CHAT_SRVID, on_text, &done, &listener, error);

	if (ret != 0) {
		return ret;
	}
	ctdb_on_disconnect(client, on_disconnect, &done);
	while (!done && tevent_loop_once(ev) == 0) {
	}
	return 0;
}

static int say(struct ctdb_client *client, const char *text, struct error *error)
{
	int ret = ctdb_post_message(client, CTDB_BROADCAST_CONNECTED, CHAT_SRVID,
				    bytes_of(text, strlen(text)));

	if (ret != 0) {
		return error_set(error, ret, "cannot send: %s", strerror(ret));
	}
	/* So far the message is only queued. */
	return ctdb_flush(client, error);
}

int main(int argc, char **argv)
{
	struct tevent_context *ev = tevent_context_init(NULL);
	struct ctdb_client *client = NULL;
	struct error error;
	int ret = ev != NULL ? ctdb_connect(NULL, ev, NULL, TIMEOUT_MS, &client, &error)
			     : error_no_memory(&error);

	if (ret == 0) {
		ret = argc > 1 ? say(client, argv[1], &error) : hear(ev, client, &error);
	}
	if (ret != 0) {
		fprintf(stderr, "%s\n", error.text);
	}
	talloc_free(client);
	talloc_free(ev);
	return ret != 0;
}
