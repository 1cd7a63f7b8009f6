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

json_t *json_of_record(const struct ctdb_record *record)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:o}", "key", json_of_hex(record->key), "value",
			 json_of_hex(record->value), "rsn", json_of_number(record->header.rsn),
			 "dmaster", json_of_number(record->header.dmaster), "flags",
			 json_of_number(record->header.flags));
}

/* JSON too is printed record by record, as a database may be large. */
struct listing listing_begin(struct cli *cli, json_t *head)
{
	struct listing listing = { .cli = cli, .failed = head == NULL };
	const char *key;
	json_t *value;

	if (cli->options.json) {
		putchar('{');
		json_object_foreach(head, key, value) {
			printf("\"%s\": ", key);
			json_dumpf(value, stdout, JSON_ENCODE_ANY);
			fputs(", ", stdout);
		}
		fputs("\"records\": [", stdout);
	}
	json_decref(head);
	return listing;
}

void listing_add(struct listing *listing, const struct ctdb_record *record)
{
	if (listing->cli->options.json) {
		json_auto_t *object = json_of_record(record);

		fputs(listing->count > 0 ? ",\n  " : "\n  ", stdout);
		json_dumpf(object, stdout, 0);
		listing->failed |= object == NULL;
	} else {
		print_escaped("key", record->key);
		print_header_and_value(record);
		putchar('\n');
	}
	listing->count++;
}

int listing_end(const struct listing *listing, const char *noun)
{
	if (listing->failed) {
		return error_no_memory(&listing->cli->error);
	}
	if (listing->cli->options.json) {
		puts("\n]}");
	} else {
		printf("Dumped %zu %s\n", listing->count, noun);
	}
	return 0;
}

int print_records(struct cli *cli, json_t *head, struct bytes records)
{
	struct listing listing = listing_begin(cli, head);
	struct reader in = reader_of(records);
	struct ctdb_record record;

	while (record_read(&in, &record)) {
		listing_add(&listing, &record);
	}
	return listing_end(&listing, "record(s)");
}
