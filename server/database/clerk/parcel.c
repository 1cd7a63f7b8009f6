#include "server/database/clerk/parcel.h"

#include <sys/mman.h>
#include <unistd.h>

#include "server/database/clerk/files.h"

int parcel_pack(struct parcel *parcel, struct bytes head, struct bytes records, struct error *error)
{
	struct writer out = writer_of(parcel->data, sizeof(parcel->data));

	parcel->message = (struct channel_message){ 0 };
	parcel->fd = -1;
	write_bytes(&out, head.data, head.size);
	write_u64(&out, records.size);
	if (records.size <= out.capacity - out.size) {
		write_bytes(&out, records.data, records.size);
	} else {
		parcel->fd = memfd_create("records", MFD_CLOEXEC);
		parcel->message.fd = &parcel->fd;
		if (parcel->fd < 0 || !file_write(parcel->fd, records)) {
			int ret = error_system(error, "cannot pass on %zu bytes", records.size);

			parcel_release(parcel);
			return ret;
		}
	}
	parcel->message.data = writer_bytes(&out);
	return 0;
}

void parcel_release(struct parcel *parcel)
{
	if (parcel->fd >= 0) {
		close(parcel->fd);
	}
}

static int read_records(int fd, uint8_t *room, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t part = pread(fd, room + done, size - done, (off_t)done);

		if (part <= 0) {
			return part < 0 ? errno : EIO;
		}
		done += part;
	}
	return 0;
}

int parcel_unpack(TALLOC_CTX *mem_ctx, const struct channel_message *message, void *head,
		  size_t head_size, struct blob **records, struct error *error)
{
	struct reader in = reader_of(message->data);
	uint8_t *room;
	size_t size;
	int ret;

	read_into(&in, head, head_size);
	size = read_u64(&in);
	*records = blob_new(mem_ctx);
	room = *records != NULL ? blob_extend(*records, size) : NULL;
	if (room == NULL) {
		ret = ENOMEM;
	} else if (message->fd != NULL) {
		ret = read_records(*message->fd, room, size);
	} else {
		/* The kernel drops a descriptor for which the receiver has no room. */
		read_into(&in, room, size);
		ret = in.overrun ? EMFILE : 0;
	}
	if (message->fd != NULL) {
		close(*message->fd);
	}
	if (ret != 0) {
		TALLOC_FREE(*records);
		return error_set(error, ret, "cannot take over %zu bytes: %s", size, strerror(ret));
	}
	return 0;
}
