#include "common/payload_links.h"

#include "common/text.h"

#define LINKS_VERSION 1

struct bytes path_reports_encode(TALLOC_CTX *mem_ctx, const struct path_report *reports,
				 size_t count)
{
	size_t size = count * sizeof(*reports);
	struct writer out = payload_writer(mem_ctx, 2 * sizeof(uint32_t) + size);

	if (out.data != NULL) {
		write_u32(&out, LINKS_VERSION);
		write_u32(&out, sizeof(*reports));
		write_bytes(&out, reports, size);
	}
	return writer_bytes(&out);
}

static void make_text(char *text, size_t size)
{
	text[size - 1] = '\0';
	text_make_printable(text);
}

int path_reports_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct path_report **reports)
{
	struct reader in = reader_of(bytes);
	uint32_t version = read_u32(&in), size = read_u32(&in);

	if (version != LINKS_VERSION || size < sizeof(**reports) || in.rest.size % size != 0) {
		return EBADMSG;
	}
	*reports = talloc_array(mem_ctx, struct path_report, in.rest.size / size);
	if (*reports == NULL) {
		return ENOMEM;
	}
	for (struct path_report *report = *reports; in.rest.size > 0; report++) {
		fixed_decode(read_bytes(&in, size), report, sizeof(*report));
		make_text(report->kind, sizeof(report->kind));
		make_text(report->key, sizeof(report->key));
		make_text(report->problem, sizeof(report->problem));
	}
	return 0;
}

const char *path_state_name(uint32_t state)
{
	static const char *const names[PATH_STATES] = {
		[PATH_DOWN] = "down",	      [PATH_ACTIVE] = "active", [PATH_STANDBY] = "standby",
		[PATH_ON_TRIAL] = "on-trial", [PATH_SILENT] = "silent",
	};

	return state < PATH_STATES ? names[state] : "other";
}
