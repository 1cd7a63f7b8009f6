/* Keys, values and records, as they are typed and shown. */
#include "client/cli/database.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/text.h"

static const struct {
	uint32_t flag;
	const char *name;
} flag_names[] = {
	{ CTDB_RECORD_MIGRATED_WITH_DATA, "MIGRATED_WITH_DATA" },
	{ CTDB_RECORD_VACUUM_MIGRATED, "VACUUM_MIGRATED" },
	{ CTDB_RECORD_AUTOMATIC, "AUTOMATIC" },
	{ CTDB_RECORD_RO_HAVE_DELEGATIONS, "RO_HAVE_DELEGATIONS" },
	{ CTDB_RECORD_RO_HAVE_READONLY, "RO_HAVE_READONLY" },
	{ CTDB_RECORD_RO_REVOKING_READONLY, "RO_REVOKING_READONLY" },
	{ CTDB_RECORD_RO_REVOKE_COMPLETE, "RO_REVOKE_COMPLETE" },
};

int parse_bytes(TALLOC_CTX *mem_ctx, const char *text, struct bytes *bytes, struct error *error)
{
	size_t digits;
	uint8_t *data;

	*bytes = bytes_of(text, strlen(text));
	if (strncmp(text, "0x", 2) != 0) {
		return 0;
	}
	digits = bytes->size - 2;
	if (digits % 2 != 0 || strspn(text + 2, "0123456789abcdefABCDEF") != digits) {
		return error_set(
			error, EINVAL,
			"\"%.100s\" starts with 0x, but does not go on in pairs of hex digits",
			text);
	}
	data = talloc_size(mem_ctx, digits / 2);
	if (data == NULL) {
		return error_no_memory(error);
	}
	for (size_t i = 0; i < digits / 2; i++) {
		const char pair[] = { text[2 * i + 2], text[2 * i + 3], '\0' };

		data[i] = strtoul(pair, NULL, 16);
	}
	*bytes = bytes_of(data, digits / 2);
	return 0;
}

int cli_parse_bytes(struct cli *cli, const char *text, struct bytes *bytes)
{
	cli->exit_status = parse_bytes(cli, text != NULL ? text : "", bytes, &cli->error);
	return cli->exit_status;
}

void print_as_text(struct bytes bytes)
{
	if (bytes.size > 0) {
		fwrite(bytes.data, 1, strnlen((const char *)bytes.data, bytes.size), stdout);
	}
}

static void print_escaped(const char *name, struct bytes bytes)
{
	printf("%s(%zu) = \"", name, bytes.size);
	text_print_escaped(stdout, bytes);
	puts("\"");
}

void print_header_and_value(const struct ctdb_record *record)
{
	const struct ctdb_record_header *header = &record->header;

	printf("dmaster: %u\nrsn: %" PRIu64 "\nflags: 0x%08x", header->dmaster, header->rsn,
	       header->flags);
	for (size_t i = 0; i < ARRAY_SIZE(flag_names); i++) {
		if (header->flags & flag_names[i].flag) {
			printf(" %s", flag_names[i].name);
		}
	}
	putchar('\n');
	print_escaped("data", record->value);
}

void print_record(const struct ctdb_record *record)
{
	print_escaped("key", record->key);
	print_header_and_value(record);
	putchar('\n');
}

void print_records(struct bytes records)
{
	struct reader in = reader_of(records);
	struct ctdb_record record;
	size_t count;

	for (count = 0; record_read(&in, &record); count++) {
		print_record(&record);
	}
	printf("Dumped %zu record(s)\n", count);
}
