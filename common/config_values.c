/* The kinds of value in ctdb.conf. */
#include "common/config_private.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/protocol.h"
#include "common/text.h"

#define NOT_SET "not set"

static const char *parse_text(struct config *config, char *value, void *field)
{
	const char **text = field;

	*text = talloc_strdup(config, value);
	return *text != NULL ? NULL : "enough memory";
}

static char *show_text(TALLOC_CTX *mem_ctx, const void *field)
{
	const char *const *text = field;

	return talloc_strdup(mem_ctx, *text != NULL ? *text : NOT_SET);
}

static bool is_always(UNUSED const struct config *config, UNUSED const char *value)
{
	return true;
}

const struct kind kind_text = { parse_text, show_text, is_always };

static bool is_command_or_exists(UNUSED const struct config *config, const char *value)
{
	return value[0] == '!' || access(value, F_OK) == 0;
}

const struct kind kind_source = { parse_text, show_text, is_command_or_exists };

static const char *parse_absolute(struct config *config, char *value, void *field)
{
	return value[0] == '/' ? parse_text(config, value, field) : "a path that begins with /";
}

const struct kind kind_absolute = { parse_absolute, show_text, is_command_or_exists };

static bool is_script(const struct config *config, const char *value)
{
	char *path = config_script_path(NULL, config, value);
	bool exists = path != NULL && access(path, F_OK) == 0;

	talloc_free(path);
	return exists;
}

const struct kind kind_script = { parse_text, show_text, is_script };

static bool is_directory(UNUSED const struct config *config, const char *value)
{
	struct stat info;

	return stat(value, &info) == 0 && S_ISDIR(info.st_mode);
}

static const char *parse_directory(struct config *config, char *value, void *field)
{
	return is_directory(config, value) ? parse_text(config, value, field)
					   : "a directory that exists";
}

const struct kind kind_directory = { parse_directory, show_text, is_directory };

static bool is_location(UNUSED const struct config *config, const char *value)
{
	return log_location_is_valid(value);
}

static const char *parse_location(struct config *config, char *value, void *field)
{
	if (!log_location_is_valid(value)) {
		return "file:PATH, syslog, syslog:nonblocking, syslog:udp or syslog:udp-rfc5424";
	}
	/* Scripts get the value, and know only this spelling. */
	for (char *c = value; *c != '\0' && strncmp(value, "file:", strlen("file:")) != 0; c++) {
		*c = (char)tolower((unsigned char)*c);
	}
	return parse_text(config, value, field);
}

const struct kind kind_location = { parse_location, show_text, is_location };

static const char *parse_bool(UNUSED struct config *config, char *value, void *field)
{
	bool *flag = field;

	*flag = strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0;
	if (!*flag && strcasecmp(value, "false") != 0 && strcasecmp(value, "no") != 0) {
		return "true, yes, false or no";
	}
	return NULL;
}

static char *show_bool(TALLOC_CTX *mem_ctx, const void *field)
{
	return talloc_strdup(mem_ctx, *(const bool *)field ? "true" : "false");
}

const struct kind kind_bool = { parse_bool, show_bool, NULL };

static const char *parse_number(UNUSED struct config *config, char *value, void *field)
{
	uint64_t number;

	if (!text_to_number(value, INT32_MAX, &number)) {
		return "a whole number that is not negative";
	}
	*(uint32_t *)field = number;
	return NULL;
}

static const char *parse_positive(struct config *config, char *value, void *field)
{
	if (parse_number(config, value, field) != NULL || *(uint32_t *)field == 0) {
		return "a whole number above 0";
	}
	return NULL;
}

static char *show_number(TALLOC_CTX *mem_ctx, const void *field)
{
	return talloc_asprintf(mem_ctx, "%u", *(const uint32_t *)field);
}

const struct kind kind_number = { parse_number, show_number, NULL };
const struct kind kind_positive = { parse_positive, show_number, NULL };

static const char *parse_timeout(UNUSED struct config *config, char *value, void *field)
{
	char *unit;
	double number = strtod(value, &unit);
	double scale = strcasecmp(text_trim(unit), "s") == 0
			       ? 1000
			       : strcasecmp(text_trim(unit), "ms") == 0;

	if (!(number * scale >= 100 && number * scale <= 600000)) {
		return "a time from 100ms to 600s with its unit, such as 2s or 300ms";
	}
	*(uint32_t *)field = (uint32_t)(number * scale);
	return NULL;
}

static char *show_timeout(TALLOC_CTX *mem_ctx, const void *field)
{
	return talloc_asprintf(mem_ctx, "%ums", *(const uint32_t *)field);
}

const struct kind kind_timeout = { parse_timeout, show_timeout, NULL };

/* Whole MiB or GiB, from 1 MiB to `max`. */
static bool read_size(char *value, uint64_t max, uint64_t *size)
{
	static const struct {
		const char *name;
		uint64_t bytes;
	} units[] = { { "M", MIB }, { "MiB", MIB }, { "G", 1024 * MIB }, { "GiB", 1024 * MIB } };
	char *unit;
	uint64_t number = strtoull(value, &unit, 10);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strcasecmp(text_trim(unit), units[i].name) == 0 && number > 0 &&
		    number <= max / units[i].bytes) {
			*size = number * units[i].bytes;
			return true;
		}
	}
	return false;
}

static const char *parse_size(UNUSED struct config *config, char *value, void *field)
{
	return read_size(value, (uint64_t)4096 * MIB, field)
		       ? NULL
		       : "a size from 1MiB to 4GiB with its unit";
}

static const char *parse_packet_size(UNUSED struct config *config, char *value, void *field)
{
	return read_size(value, CTDB_MAX_PACKET, field) ? NULL
							: "a size from 1MiB to 16MiB with its unit";
}

static char *show_size(TALLOC_CTX *mem_ctx, const void *field)
{
	return talloc_asprintf(mem_ctx, "%" PRIu64 "MiB", *(const uint64_t *)field / MIB);
}

const struct kind kind_size = { parse_size, show_size, NULL };
const struct kind kind_packet_size = { parse_packet_size, show_size, NULL };

static const char *parse_level(UNUSED struct config *config, char *value, void *field)
{
	return log_level_parse(value, field) ? NULL : "ERROR, WARNING, NOTICE, INFO or DEBUG";
}

static char *show_level(TALLOC_CTX *mem_ctx, const void *field)
{
	return talloc_strdup(mem_ctx, log_level_name(*(const int *)field));
}

const struct kind kind_level = { parse_level, show_level, NULL };

static const char *parse_host(struct config *config, char *value, void *field)
{
	const struct host **stored = field;
	struct host host;

	if (host_parse(value, &host) != 0) {
		return "an IPv4 or IPv6 address or a host name, with or without :PORT";
	}
	*stored = talloc_memdup(config, &host, sizeof(host));
	return *stored != NULL ? NULL : "enough memory";
}

static char *show_host(TALLOC_CTX *mem_ctx, const void *field)
{
	const struct host *host = *(const struct host *const *)field;

	return talloc_strdup(mem_ctx,
			     host != NULL ? host_format(host->name, &host->address).text : NOT_SET);
}

const struct kind kind_host = { parse_host, show_host, NULL };

static const char *parse_listener(struct config *config, char *value, void *field)
{
	const struct host **stored = field;
	char on_loopback[sizeof("127.0.0.1:65535")];
	uint32_t port;

	if (text_to_decimal(value, UINT16_MAX, &port)) {
		snprintf(on_loopback, sizeof(on_loopback), "127.0.0.1:%hu", (uint16_t)port);
		value = on_loopback;
	}
	if (parse_host(config, value, field) != NULL || (*stored)->name[0] != '\0' ||
	    address_port(&(*stored)->address) == 0) {
		*stored = NULL;
		return "a port, for the loopback address; or ADDRESS:PORT or [IPV6]:PORT";
	}
	return NULL;
}

const struct kind kind_listener = { parse_listener, show_host, NULL };

static const char *parse_links(UNUSED struct config *config, char *value, void *field)
{
	const char *expected = "tcp, ib, or both in order of preference";
	struct link_kinds *links = field;
	char *rest = NULL;

	links->count = 0;
	for (char *name = strtok_r(value, ", ", &rest); name != NULL;
	     name = strtok_r(NULL, ", ", &rest)) {
		enum link_kind kind = strcasecmp(name, "ib") == 0 ? LINK_IB : LINK_TCP;

		if ((kind == LINK_TCP && strcasecmp(name, "tcp") != 0) ||
		    links->count == LINK_KINDS || (links->count > 0 && links->kinds[0] == kind)) {
			return expected;
		}
		links->kinds[links->count++] = kind;
	}
	return links->count > 0 ? NULL : expected;
}

static char *show_links(TALLOC_CTX *mem_ctx, const void *field)
{
	static const char *const names[] = { [LINK_TCP] = "tcp", [LINK_IB] = "ib" };
	const struct link_kinds *links = field;

	if (links->count == LINK_KINDS) {
		return talloc_asprintf(mem_ctx, "%s, %s", names[links->kinds[0]],
				       names[links->kinds[1]]);
	}
	return talloc_strdup(mem_ctx, names[links->kinds[0]]);
}

const struct kind kind_links = { parse_links, show_links, NULL };
