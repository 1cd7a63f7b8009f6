#include "common/payload_events.h"

#include <errno.h>

#define VERSION 1
#define HEADER_SIZE (4 * sizeof(uint32_t))
#define SCRIPT_FIXED_SIZE (2 * sizeof(struct timeval) + sizeof(int32_t))

static size_t string_size(const char *text)
{
	return sizeof(uint32_t) + (text != NULL ? strlen(text) + 1 : 0);
}

static void write_string(struct writer *out, const char *text)
{
	size_t size = string_size(text) - sizeof(uint32_t);

	write_u32(out, size);
	write_bytes(out, text, size);
}

static const char *read_string(struct reader *in)
{
	struct bytes text = read_bytes(in, read_u32(in));

	if (text.size == 0) {
		return "";
	}
	if (text.data[text.size - 1] != '\0') {
		in->overrun = true;
		return "";
	}
	return (const char *)text.data;
}

static struct writer begin_packet(TALLOC_CTX *mem_ctx, size_t body_size, uint32_t reqid,
				  uint32_t command)
{
	size_t size = HEADER_SIZE + body_size;
	const uint32_t header[] = { size, VERSION, reqid, command };
	struct writer out = writer_of(talloc_size(mem_ctx, size), size);

	if (out.data != NULL) {
		write_bytes(&out, header, sizeof(header));
	}
	return out;
}

/* Returns whether the version is known. Stock 4.17 sends 0, in both directions. */
static bool read_header(struct reader *in, uint32_t *reqid, uint32_t *command)
{
	uint32_t header[4];

	read_into(in, header, sizeof(header));
	*reqid = header[2];
	*command = header[3];
	return header[1] <= VERSION;
}

struct bytes event_request_encode(TALLOC_CTX *mem_ctx, const struct event_request *request)
{
	size_t size = string_size(request->component) + string_size(request->name);
	struct writer out;

	if (request->command == EVENT_RUN) {
		size += string_size(request->args) + 2 * sizeof(uint32_t);
	} else if (request->command == EVENT_SCRIPT) {
		size += sizeof(uint32_t);
	}
	out = begin_packet(mem_ctx, size, request->reqid, request->command);
	if (out.data == NULL) {
		return writer_bytes(&out);
	}
	write_string(&out, request->component);
	write_string(&out, request->name);
	if (request->command == EVENT_RUN) {
		write_string(&out, request->args);
		write_u32(&out, request->timeout_s);
		write_u32(&out, request->flags);
	} else if (request->command == EVENT_SCRIPT) {
		write_u32(&out, request->enable);
	}
	return writer_bytes(&out);
}

int event_request_decode(struct bytes packet, struct event_request *request)
{
	struct reader in = reader_of(packet);

	*request = (struct event_request){ 0 };
	if (!read_header(&in, &request->reqid, &request->command)) {
		return EPROTONOSUPPORT;
	}
	request->component = read_string(&in);
	request->name = read_string(&in);
	if (request->command == EVENT_RUN) {
		request->args = read_string(&in);
		request->timeout_s = read_u32(&in);
		request->flags = read_u32(&in);
	} else if (request->command == EVENT_SCRIPT) {
		request->enable = read_u32(&in);
	} else if (request->command != EVENT_STATUS) {
		return EBADMSG;
	}
	return in.overrun || request->enable > 1 ? EBADMSG : 0;
}

static bool has_status(const struct event_reply *reply)
{
	return reply->command == EVENT_STATUS && reply->result == 0;
}

static size_t status_size(const struct event_status *status)
{
	size_t size = 2 * sizeof(uint32_t);

	for (uint32_t i = 0; i < status->count; i++) {
		size += string_size(status->scripts[i].name) + SCRIPT_FIXED_SIZE +
			string_size(status->scripts[i].output);
	}
	return size;
}

static void write_status(struct writer *out, const struct event_status *status)
{
	write_u32(out, status->summary);
	write_u32(out, status->count);
	for (uint32_t i = 0; i < status->count; i++) {
		const struct script_status *script = &status->scripts[i];

		write_string(out, script->name);
		write_bytes(out, &script->begin, sizeof(script->begin));
		write_bytes(out, &script->end, sizeof(script->end));
		write_u32(out, script->result);
		write_string(out, script->output);
	}
}

static int read_status(TALLOC_CTX *mem_ctx, struct reader *in, struct event_status *status)
{
	status->summary = (int32_t)read_u32(in);
	status->count = read_u32(in);
	if (in->overrun || status->count > in->rest.size / SCRIPT_FIXED_SIZE) {
		return EBADMSG;
	}
	status->scripts = talloc_array(mem_ctx, struct script_status, status->count);
	if (status->scripts == NULL) {
		return ENOMEM;
	}
	for (uint32_t i = 0; i < status->count; i++) {
		struct script_status *script = &status->scripts[i];

		script->name = read_string(in);
		read_into(in, &script->begin, sizeof(script->begin));
		read_into(in, &script->end, sizeof(script->end));
		script->result = (int32_t)read_u32(in);
		script->output = read_string(in);
	}
	if (in->overrun) {
		TALLOC_FREE(status->scripts);
		return EBADMSG;
	}
	return 0;
}

struct bytes event_reply_encode(TALLOC_CTX *mem_ctx, const struct event_reply *reply)
{
	size_t size = sizeof(uint32_t) + (has_status(reply) ? status_size(&reply->status) : 0);
	struct writer out = begin_packet(mem_ctx, size, reply->reqid, reply->command);

	if (out.data != NULL) {
		write_u32(&out, reply->result);
		if (has_status(reply)) {
			write_status(&out, &reply->status);
		}
	}
	return writer_bytes(&out);
}

int event_reply_decode(TALLOC_CTX *mem_ctx, struct bytes packet, struct event_reply *reply)
{
	struct reader in = reader_of(packet);

	*reply = (struct event_reply){ 0 };
	if (!read_header(&in, &reply->reqid, &reply->command)) {
		return EPROTONOSUPPORT;
	}
	reply->result = (int32_t)read_u32(&in);
	if (in.overrun) {
		return EBADMSG;
	}
	return has_status(reply) ? read_status(mem_ctx, &in, &reply->status) : 0;
}
