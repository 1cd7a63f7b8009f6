#include "tests/support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/config.h"
#include "common/log.h"
#include "common/nodes.h"
#include "common/protocol.h"

static const char *file_of(TALLOC_CTX *mem_ctx, const char *text, size_t size)
{
	int fd = memfd_create("file", 0);

	assert_int_equal(write(fd, text, size), size);
	return talloc_asprintf(mem_ctx, "/proc/self/fd/%d", fd);
}

static int load(TALLOC_CTX *mem_ctx, const char *text, struct config **config, struct error *error)
{
	const struct paths paths = {
		.etc = "/etc/ctdb",
		.var = "/var/lib/ctdb",
		.config = text != NULL ? file_of(mem_ctx, text, strlen(text)) : "/nonexistent",
	};

	return config_load(mem_ctx, &paths, config, error);
}

static struct config *good(TALLOC_CTX *mem_ctx, const char *text)
{
	struct config *config = NULL;
	struct error error;

	if (load(mem_ctx, text, &config, &error) != 0) {
		fail_msg("%s", error.text);
	}
	return config;
}

static void expect_in(const char *text, const char *part)
{
	if (strstr(text, part) == NULL) {
		fail_msg("\"%s\" is not in \"%s\"", part, text);
	}
}

static void missing_file_gives_the_defaults(void **state)
{
	const struct config *config = good(*state, NULL);

	assert_string_equal(config->log_location, "file:/var/log/ctdb/log.ctdb");
	assert_string_equal(config->nodes_list, "/etc/ctdb/nodes");
	assert_int_equal(config->log_level, LEVEL_NOTICE);
	assert_int_equal(config->links.count, 1);
	assert_int_equal(config->links.kinds[0], LINK_TCP);
	assert_null(config->cluster_lock);
}

static void spellings_give_the_same_settings(void **state)
{
	static const char *const files[] = {
		"[cluster]\ncluster lock = !helper a#b c\nlinks = ib, tcp\nleader timeout = 16\n"
		"[legacy]\nrealtime scheduling = false\n",

		"\xEF\xBB\xBF[Cluster]\r\n\tCluster   Lock\t=!helper \\\r\n   a#b\tc  \r\n"
		"; note \\\r\n# note\r\n\r\nlinks=IB,tcp # fast first\r\nleader timeout = 0x10\r\n"
		"[ legacy ]\r\nrealtime scheduling = No",

		"[cluster] # old\rrecovery lock = !helper a#b c\rtransport = ib tcp\r"
		"leader timeout = 020\n"
		"[legacy]\nrealtime scheduling = yes\nrealtime scheduling = FALSE\\",
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const struct config *config = good(*state, files[i]);

		assert_string_equal(config->cluster_lock, "!helper a#b c");
		assert_int_equal(config->links.count, 2);
		assert_int_equal(config->links.kinds[0], LINK_IB);
		assert_int_equal(config->leader_timeout_s, 16);
		assert_false(config->realtime_scheduling);
	}
}

static void timeouts_and_notes(void **state)
{
	assert_int_equal(good(*state, NULL)->failure_timeout_ms, 2000);
	assert_int_equal(good(*state, "[cluster]\nfailure timeout = 300ms")->failure_timeout_ms,
			 300);
	assert_int_equal(good(*state, "[cluster]\nfailure timeout = 1.5 S # x")->failure_timeout_ms,
			 1500);
	assert_string_equal(good(*state, "[cluster]\ncluster lock = /x")->lock_note, "/x.note");
	expect_in(good(*state, "[cluster]\ncluster lock = !x")->warnings[0],
		  "without \"cluster lock note");
}

static void unknown_and_old_keys_bring_warnings(void **state)
{
	const struct config *config =
		good(*state, "[cluster]\ntransport = ib\n[x]\ncolour = red\n");

	assert_int_equal(talloc_array_length(config->warnings), 2);
	expect_in(config->warnings[0], ":4: ignoring the unknown key \"colour\" in [x]");
	expect_in(config->warnings[1], "write \"links\" instead of \"transport\"");
}

static void bad_settings_name_line_and_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "[cluster]\ncluster lock =\n", ":2: \"cluster lock\" has no value" },
		{ "[cluster] cluster lock = /x\n", ":1: \"cluster lock = /x\" needs a line" },
		{ "[cluster\n", ":1: expected \"[section]\" or" },
		{ "a = \\\nb\nwords\n", ":3: expected" },
		{ "[cluster]\nlinks = tcp, tcp\n", "\"tcp, tcp\" for \"links\"" },
		{ "[cluster]\nlinks = ,\n", "expected tcp, ib" },
		{ "[cluster]\nnode address = 10.1\n", "expected an IPv4 or IPv6 address" },
		{ "[cluster]\nfailure timeout = 2\n", "with its unit" },
		{ "[cluster]\nfailure timeout = 99ms\n", "from 100ms" },
		{ "[cluster]\nfailure timeout = nan s\n", "from 100ms" },
		{ "[cluster]\ncluster lock note = /x\n", "needs a \"cluster lock\"" },
		{ "[cluster]\nleader timeout = 0\n", "above 0" },
		{ "[failover]\nshutdown extra timeout = -1\n", "not negative" },
		{ "[failover]\nshutdown extra timeout = 99999999999\n", "whole number" },
		{ "[failover]\ndisabled = 1\n", "true, yes, false or no" },
		{ "[logging]\nlog level = 11\n", "ERROR, WARNING" },
		{ "[logging]\nlocation = /var/log/ctdb\n", "file:PATH" },
		{ "[database]\nstate database directory = /nonexistent\n",
		  "directory that exists" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct config *config;
		struct error error;

		assert_int_not_equal(load(*state, cases[i][0], &config, &error), 0);
		expect_in(error.text, cases[i][1]);
	}
}

static void nodes_are_numbered_by_their_lines(void **state)
{
	static const char text[] =
		"\xEF\xBB\xBF 192.0.2.1 # first\r\n\r\n #192.0.2.2\r\n\t2001:DB8::3";
	struct ctdb_node_map *map;
	struct error error;

	assert_int_equal(nodes_load(*state, file_of(*state, text, strlen(text)), &map, &error), 0);
	assert_int_equal(map->count, 3);
	assert_string_equal(address_host_port(&map->nodes[0].address).text, "192.0.2.1:4379");
	assert_int_equal(map->nodes[1].flags, CTDB_NODE_DELETED);
	assert_string_equal(address_host_port(&map->nodes[2].address).text, "[2001:db8::3]:4379");

	assert_int_equal(nodes_load(*state, "!printf  ::1\\n::2", &map, &error), 0);
	assert_int_equal(map->count, 2);
}

static void bad_nodes_name_the_cause(void **state)
{
	const char *const cases[][2] = {
		{ file_of(*state, "::1\n0::1\n", 9), ":2: 0::1 is already the address of node 0" },
		{ file_of(*state, "1\0.\0", 4), "not UTF-16" },
		{ "/nonexistent", "cannot open /nonexistent" },
		{ "/", "Is a directory" },
		{ "!seq -f 10.0.0.%g 256", ":256: \"10.0.0.256\" is not" },
		{ "!seq -f ::%g 257", "more than 256 nodes" },
		{ "!yes", "larger than 1 MiB" },
		{ "!false", "the command \"false\" failed" },
		{ "!/nonexistent", "cannot run" },
		{ "!", "cannot run" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct ctdb_node_map *map;
		struct error error;

		assert_int_not_equal(nodes_load(*state, cases[i][0], &map, &error), 0);
		expect_in(error.text, cases[i][1]);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(missing_file_gives_the_defaults),
		unit_case(spellings_give_the_same_settings),
		unit_case(timeouts_and_notes),
		unit_case(unknown_and_old_keys_bring_warnings),
		unit_case(bad_settings_name_line_and_cause),
		unit_case(nodes_are_numbered_by_their_lines),
		unit_case(bad_nodes_name_the_cause),
	};

	return unit_main(argc, argv, tests);
}
