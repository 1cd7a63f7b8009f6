/*
 * librdmacm opens each device once for the whole process, so its event descriptor is shared with
 * other contexts. Each watches a duplicate, and acts only on events about its own links. A context
 * that misses an event this way still learns of the failure, from a completion or a deadline.
 */
#include "ib/device.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "ib/link.h"

struct ibw_device {
	struct list entry;
	struct ibw_endpoint *endpoint;
	struct ibv_context *verbs;
	int fd;
	struct tevent_fd *watch;
	unsigned link_count;
};

/* Events wait while nobody watches, so the port may have come up again since. */
static bool port_is_down(struct ibv_context *verbs, uint8_t port)
{
	struct ibv_port_attr attr;

	return ibv_query_port(verbs, port, &attr) != 0 || attr.state != IBV_PORT_ACTIVE;
}

/* Returns the error that the event means for the link, or 0. */
static int effect_on_link(const struct ibv_async_event *event, const struct ibw_link *link)
{
	const char *name = ibv_get_device_name(link->id->verbs->device);
	bool hit = false;

	switch (event->event_type) {
	case IBV_EVENT_DEVICE_FATAL:
		return ibw_error(ENODEV, "the RDMA device %s has failed or was removed", name);
	case IBV_EVENT_PORT_ERR:
		if (event->element.port_num == link->id->port_num &&
		    port_is_down(link->id->verbs, link->id->port_num)) {
			return ibw_error(ENETDOWN,
					 "port %d of %s is down; check its cable and switch",
					 event->element.port_num, name);
		}
		break;
	case IBV_EVENT_CQ_ERR:
		hit = event->element.cq == link->qp.cq;
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		hit = event->element.qp == link->id->qp;
		break;
	default:
		break;
	}
	return hit ? ibw_error(EIO, "%s reports: %s", name, ibv_event_type_str(event->event_type))
		   : 0;
}

/* Links end later, from the loop, so the list stays as it is. */
static void end_affected_links(struct ibw_device *device, const struct ibv_async_event *event)
{
	list_for_each(entry, &device->endpoint->links) {
		struct ibw_link *link = list_entry(entry, struct ibw_link, entry);
		int err = link->device == device ? effect_on_link(event, link) : 0;

		if (err != 0) {
			ibw_link_fail(link, err);
		}
	}
}

static void on_async_event(struct tevent_context *ev, struct tevent_fd *watch, uint16_t flags,
			   void *data)
{
	struct ibw_device *device = data;
	struct ibv_async_event event;

	(void)ev, (void)watch, (void)flags;
	if (ibv_get_async_event(device->verbs, &event) == 0) {
		end_affected_links(device, &event);
		ibv_ack_async_event(&event);
	} else if (errno != EAGAIN && errno != EINTR) {
		event.event_type = IBV_EVENT_DEVICE_FATAL;
		end_affected_links(device, &event);
	}
}

static int device_destructor(struct ibw_device *device)
{
	list_remove(&device->entry);
	talloc_free(device->watch);
	if (device->fd >= 0) {
		close(device->fd);
	}
	return 0;
}

static int watch_device(struct ibw_device *device)
{
	int err;

	device->fd = fcntl(device->verbs->async_fd, F_DUPFD_CLOEXEC, 0);
	if (device->fd < 0) {
		return ibw_error_errno("watch the RDMA device");
	}
	err = ibw_set_nonblocking(device->fd);
	if (err != 0) {
		return err;
	}
	device->watch = tevent_add_fd(device->endpoint->ev, device, device->fd, TEVENT_FD_READ,
				      on_async_event, device);
	return device->watch == NULL ? ibw_error_memory() : 0;
}

static struct ibw_device *find_device(struct ibw_endpoint *endpoint, struct ibv_context *verbs)
{
	list_for_each(entry, &endpoint->devices) {
		struct ibw_device *device = list_entry(entry, struct ibw_device, entry);

		if (device->verbs == verbs) {
			return device;
		}
	}
	return NULL;
}

int ibw_device_attach(struct ibw_link *link)
{
	struct ibw_endpoint *endpoint = link->endpoint;
	struct ibw_device *device = find_device(endpoint, link->id->verbs);

	if (device == NULL) {
		int err;

		device = talloc(endpoint, struct ibw_device);
		if (device == NULL) {
			return ibw_error_memory();
		}
		*device = (struct ibw_device){ .endpoint = endpoint, .verbs = link->id->verbs };
		talloc_set_destructor(device, device_destructor);
		err = watch_device(device);
		if (err != 0) {
			talloc_free(device);
			return err;
		}
		list_append(&endpoint->devices, &device->entry);
	}
	device->link_count++;
	link->device = device;
	return 0;
}

void ibw_device_detach(struct ibw_link *link)
{
	if (link->device != NULL && --link->device->link_count == 0) {
		talloc_free(link->device);
	}
	link->device = NULL;
}
