/* What the commands on databases share. */
#pragma once

#include "client/calls_database.h"
#include "client/cli/json.h"
#include "client/database.h"

/* lookup.c */

struct db_info {
	uint32_t id;
	uint32_t flags;
	char *name;
};

enum db_kind {
	ANY_KIND,
	VOLATILE,
	NOT_VOLATILE
};

/* The databases of the node to ask, as a talloc array. */
int cli_list_dbs(struct cli *cli, struct db_info **dbs);

/* `text` is a name, or an id that starts with 0x. ENOENT: there is none; EINVAL: another kind. */
int cli_find_db(struct cli *cli, const char *text, enum db_kind kind, struct db_info *info);

/* Creates the database if need be, and opens it. A node that is catching up takes a while. */
int cli_attach_db(struct cli *cli, const char *name, uint32_t flags, struct ctdb_db **db);

/* From then on only -T limits the waiting, since a record or a lock may be busy for long. */
int cli_open_db(struct cli *cli, const char *text, enum db_kind kind, struct ctdb_db **db);

/* Says on standard error why the database is unhealthy, if it is. */
int cli_report_health(struct cli *cli, const struct db_info *info, bool *unhealthy);

/* values.c */

/* Text, or pairs of hex digits after 0x. The result may point into `text`. */
int parse_bytes(TALLOC_CTX *mem_ctx, const char *text, struct bytes *bytes, struct error *error);

/* The same for an argument, with the exit status that goes with a bad one. NULL is empty. */
int cli_parse_bytes(struct cli *cli, const char *text, struct bytes *bytes);

/* Prints up to the first NUL. */
void print_as_text(struct bytes bytes);

void print_header_and_value(const struct ctdb_record *record);
json_t *json_of_record(const struct ctdb_record *record);

/* Prints records, and then their number. With -j the members of `head` go before them. */
struct listing {
	struct cli *cli;
	size_t count;
	bool failed;
};

struct listing listing_begin(struct cli *cli, json_t *head);
void listing_add(struct listing *listing, const struct ctdb_record *record);
int listing_end(const struct listing *listing, const char *noun);

/* All three, for a run of records. */
int print_records(struct cli *cli, json_t *head, struct bytes records);
