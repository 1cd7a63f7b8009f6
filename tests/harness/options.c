#include "tests/harness/options.h"

#include <ctype.h>
#include <errno.h>
#include <popt.h>
#include <stdlib.h>

#include "common/lookup.h"
#include "common/protocol.h"
#include "common/text.h"
#include "server/link/transport.h"

#define NO_LIMIT UINT64_MAX
#define MAX_SECONDS 1e7

/* Leaves room for the header of a message packet. */
#define MAX_THROUGH_DAEMON (CTDB_MAX_PACKET - 64)

enum {
	OPTION_VIA = 1,
	OPTION_NODES,
	OPTION_ADDRESS,
	OPTION_PORT,
	OPTION_SIZE,
	OPTION_PINGS,
	OPTION_COUNT,
	OPTION_DURATION,
	OPTION_WAIT,
	OPTION_TIMEOUT,
	OPTION_JSON,
	OPTION_QUIET,
	OPTION_VERSION,
	OPTION_HELP,
};

#define VALUE(name, id, value, help) [(id)-1] = { name, 0, POPT_ARG_STRING, NULL, id, help, value }
#define SWITCH(name, id, help) [(id)-1] = { name, 0, POPT_ARG_NONE, NULL, id, help, NULL }

static const struct poptOption table[] = {
	VALUE("via", OPTION_VIA, "tcp|ib|daemon", "what carries the messages (tcp)"),
	VALUE("nodes", OPTION_NODES, "FILE", "take the hosts from a nodes file"),
	VALUE("address", OPTION_ADDRESS, "ADDRESS", "which of the hosts this is"),
	VALUE("port", OPTION_PORT, "1..65535", "the port on every host (4380)"),
	VALUE("size", OPTION_SIZE, "BYTES|MIN-MAX", "message size, such as 64K or 0-16M (64)"),
	VALUE("pings", OPTION_PINGS, "0..1000000", "round trips to time (1000, within 2 s)"),
	VALUE("count", OPTION_COUNT, "NUMBER", "flood each peer with this many messages"),
	VALUE("duration", OPTION_DURATION, "SECONDS", "flood for this long (5, without --count)"),
	VALUE("wait", OPTION_WAIT, "SECONDS", "how long a peer may take to appear (60)"),
	VALUE("timeout", OPTION_TIMEOUT, "SECONDS", "how long a peer may be silent (10)"),
	SWITCH("json", OPTION_JSON, "report as JSON"),
	SWITCH("quiet", OPTION_QUIET, "show no progress"),
	SWITCH("version", OPTION_VERSION, "show the version"),
	SWITCH("help", OPTION_HELP, "show this help"),
	POPT_TABLEEND,
};

static const char *const via_names[] = {
	[VIA_TCP] = "tcp",
	[VIA_IB] = "ib",
	[VIA_DAEMON] = "daemon",
};

const char *via_name(enum via via)
{
	return via_names[via];
}

static bool parse_via(const char *text, enum via *via)
{
	for (size_t i = 0; i < ARRAY_SIZE(via_names); i++) {
		if (strcmp(text, via_names[i]) == 0) {
			*via = i;
			return true;
		}
	}
	return false;
}

/* Reads a number with an optional K or M, and moves `*text` past it. */
static bool take_size(const char **text, uint32_t *size)
{
	char *end;
	uint64_t number = strtoull(*text, &end, 10);
	size_t unit = toupper(*end) == 'K' ? KIB : toupper(*end) == 'M' ? MIB : 1;
	bool valid = isdigit((unsigned char)**text) && number <= UINT32_MAX / unit;

	*size = number * unit;
	*text = end + (unit > 1);
	return valid;
}

static bool parse_sizes(const char *text, struct options *options)
{
	bool valid = take_size(&text, &options->min_size);

	options->max_size = options->min_size;
	if (valid && *text == '-') {
		text++;
		valid = take_size(&text, &options->max_size);
	}
	return valid && *text == '\0' && options->min_size <= options->max_size;
}

static bool parse_seconds(const char *text, uint64_t *ms)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end != '\0' || !(seconds >= 0.001 && seconds <= MAX_SECONDS)) {
		return false;
	}
	*ms = (uint64_t)(seconds * 1000);
	return true;
}

static bool parse_port(const char *text, uint16_t *port)
{
	uint64_t number = 0;
	bool valid = text_to_number(text, UINT16_MAX, &number);

	*port = number;
	return valid && number > 0;
}

static bool parse_value(int id, const char *text, struct options *options)
{
	switch (id) {
	case OPTION_VIA:
		return parse_via(text, &options->via);
	case OPTION_ADDRESS:
		return address_parse(text, 0, &options->local) == 0;
	case OPTION_PORT:
		return parse_port(text, &options->port);
	case OPTION_SIZE:
		return parse_sizes(text, options);
	case OPTION_PINGS:
		options->pings_ms = NO_LIMIT;
		return text_to_number(text, MAX_PINGS, &options->pings);
	case OPTION_COUNT:
		return text_to_number(text, INT64_MAX, &options->flood);
	case OPTION_DURATION:
		return parse_seconds(text, &options->flood_ms);
	case OPTION_WAIT:
		return parse_seconds(text, &options->wait_ms);
	default:
		assert(id == OPTION_TIMEOUT);
		return parse_seconds(text, &options->timeout_ms);
	}
}

bool options_has_host(const struct options *options, const union address *address)
{
	for (size_t i = 0; i < talloc_array_length(options->hosts); i++) {
		if (address_same_host(&options->hosts[i], address)) {
			return true;
		}
	}
	return false;
}

static int add_host(TALLOC_CTX *mem_ctx, struct options *options, const union address *address,
		    struct error *error)
{
	size_t count = talloc_array_length(options->hosts);

	if (options_has_host(options, address)) {
		return error_set(error, EINVAL, "%s is named twice", address_host(address).text);
	}
	if (count == MAX_NODES) {
		return error_set(error, EINVAL, "there can be at most %d hosts", MAX_NODES);
	}
	if (count > 0 && address->any.sa_family != options->hosts[0].any.sa_family) {
		return error_set(error, EINVAL, "the hosts must be all IPv4 or all IPv6");
	}
	options->hosts = talloc_realloc(mem_ctx, options->hosts, union address, count + 1);
	if (options->hosts == NULL) {
		return error_no_memory(error);
	}
	options->hosts[count] = address_with_port(address, 0);
	return 0;
}

struct adding {
	TALLOC_CTX *mem_ctx;
	struct options *options;
	struct error *error;
	int result;
};

static bool add_node(void *arg, UNUSED uint32_t pnn, const struct lookup_answer *answer)
{
	struct adding *adding = arg;

	adding->result = answer->found.count > 0
				 ? add_host(adding->mem_ctx, adding->options,
					    &answer->found.list[0], adding->error)
				 : error_set(adding->error, ENOENT, "%s", answer->error.text);
	return adding->result != 0;
}

static int add_nodes(TALLOC_CTX *mem_ctx, struct options *options, const char *path,
		     struct error *error)
{
	struct adding adding = { mem_ctx, options, error, 0 };
	struct node_list *nodes;

	adding.result = nodes_load(mem_ctx, path, &nodes, error);
	if (adding.result == 0) {
		lookup_nodes(nodes, add_node, &adding);
	}
	return adding.result;
}

static int take_option(TALLOC_CTX *mem_ctx, poptContext popt, int id, struct options *options,
		       struct error *error)
{
	char *text = poptGetOptArg(popt);
	int ret = 0;

	if (id == OPTION_HELP) {
		poptPrintHelp(popt, stdout, 0);
		options->answered = true;
	} else if (id == OPTION_VERSION) {
		puts(FERRY_VERSION);
		options->answered = true;
	} else if (id == OPTION_JSON) {
		options->json = true;
	} else if (id == OPTION_QUIET) {
		options->quiet = true;
	} else if (id == OPTION_NODES) {
		ret = add_nodes(mem_ctx, options, text, error);
	} else if (!parse_value(id, text, options)) {
		ret = error_set(error, EINVAL, "--%s takes %s, not \"%s\"", table[id - 1].longName,
				table[id - 1].argDescrip, text);
	}
	free(text);
	return ret;
}

static int take_all(TALLOC_CTX *mem_ctx, poptContext popt, struct options *options,
		    struct error *error)
{
	union address address;
	const char *text;
	int id = -1, ret = 0;

	while (ret == 0 && (id = poptGetNextOpt(popt)) > 0) {
		ret = take_option(mem_ctx, popt, id, options, error);
	}
	if (id < -1) {
		return error_set(error, EINVAL, "%s: %s; try --help", poptBadOption(popt, 0),
				 poptStrerror(id));
	}
	while (ret == 0 && (text = poptGetArg(popt)) != NULL) {
		ret = address_parse(text, 0, &address) == 0
			      ? add_host(mem_ctx, options, &address, error)
			      : error_set(error, EINVAL, "\"%s\" is not an IP address", text);
	}
	return ret;
}

static int check(const struct options *options, struct error *error)
{
	bool direct = options->via != VIA_DAEMON;
	size_t largest = direct ? TRANSPORT_MAX_MESSAGE : MAX_THROUGH_DAEMON;

	if (options->max_size > largest) {
		return error_set(error, EINVAL, "with --via %s a message has at most %zu bytes",
				 via_name(options->via), largest);
	}
	if (options->timeout_ms < 1000) {
		return error_set(error, EINVAL, "--timeout must be at least 1");
	}
	if (direct && talloc_array_length(options->hosts) < 2) {
		return error_set(error, EINVAL,
				 "name at least two hosts, this one included; try --help");
	}
	if (!direct && options->local.any.sa_family != AF_UNSPEC) {
		return error_set(error, EINVAL, "--address does not go with --via daemon");
	}
	return 0;
}

int options_parse(TALLOC_CTX *mem_ctx, int argc, const char **argv, struct options *options,
		  struct error *error)
{
	poptContext popt = poptGetContext(NULL, argc, argv, table, 0);
	int ret;

	if (popt == NULL) {
		return error_no_memory(error);
	}
	*options = (struct options){
		.port = CTDB_PORT + 1,
		.min_size = 64,
		.max_size = 64,
		.pings = 1000,
		.pings_ms = 2000,
		.flood = NO_LIMIT,
		.flood_ms = NO_LIMIT,
		.wait_ms = 60000,
		.timeout_ms = 10000,
	};
	poptSetOtherOptionHelp(popt, "[OPTION...] [ADDRESS...]\n\n"
				     "Tests the fabric between hosts. Run it on each, with the "
				     "addresses of all.\n");
	ret = take_all(mem_ctx, popt, options, error);
	poptFreeContext(popt);
	if (options->flood == NO_LIMIT && options->flood_ms == NO_LIMIT) {
		options->flood_ms = 5000;
	}
	return ret != 0 || options->answered ? ret : check(options, error);
}
