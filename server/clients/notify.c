#include "server/clients/notify.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_NOTIFICATIONS 1024
#define MAX_NOTIFICATION_BYTES MIB

static int notification_destructor(struct notification *notification)
{
	struct client *client = notification->client;

	list_remove(&notification->link);
	load_deregister(client->budget, &client->registered, notification->size);
	return 0;
}

int notify_add(struct client *client, uint64_t srvid, struct bytes data, struct error *error)
{
	struct notification *notification;
	size_t count = 1, total = data.size;

	list_for_each(link, &client->notifications) {
		if (notification_of(link)->srvid == srvid) {
			return error_set(error, EEXIST,
					 "there is a notification for srvid 0x%" PRIx64 " already",
					 srvid);
		}
		count++;
		total += notification_of(link)->size;
	}
	if (count > MAX_NOTIFICATIONS || total > MAX_NOTIFICATION_BYTES) {
		return error_set(error, ENOSPC,
				 "a connection may leave %d notifications, of 1 MiB in all",
				 MAX_NOTIFICATIONS);
	}
	notification = talloc_size(client, sizeof(*notification) + data.size);
	if (notification == NULL) {
		return error_no_memory(error);
	}
	if (load_register(client->budget, &client->registered, data.size, error) != 0) {
		talloc_free(notification);
		return ENOSPC;
	}
	*notification =
		(struct notification){ .client = client, .srvid = srvid, .size = data.size };
	memcpy(notification->data, data.data, data.size);
	list_append(&client->notifications, &notification->link);
	talloc_set_destructor(notification, notification_destructor);
	return 0;
}

int notify_remove(struct client *client, uint64_t srvid, struct error *error)
{
	list_for_each(link, &client->notifications) {
		if (notification_of(link)->srvid == srvid) {
			talloc_free(notification_of(link));
			return 0;
		}
	}
	return error_set(error, ENOENT, "there is no notification for srvid 0x%" PRIx64, srvid);
}
