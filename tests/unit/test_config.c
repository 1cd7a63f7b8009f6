#include "tests/support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/config.h"
#include "common/findings.h"
#include "common/log.h"
#include "common/nodes.h"
#include "common/protocol.h"

static const char *file_of(TALLOC_CTX *mem_ctx, const char *text, size_t size)
{
	int fd = memfd_create("file", 0);

	assert_int_equal(write(fd, text, size), size);
	return talloc_asprintf(mem_ctx, "/proc/self/fd/%d", fd);
}

/* Gives all that was found, a line each, behind "warning" or "error". */
static char *said(TALLOC_CTX *mem_ctx, struct findings *findings)
{
	char *all = talloc_strdup(mem_ctx, "");

	for (size_t i = 0; i < talloc_array_length(findings->list); i++) {
		const struct finding *finding = &findings->list[i];

		all = talloc_asprintf_append(
			all, "%s%s\n", finding->severity == SEVERITY_ERROR ? "error" : "warning",
			strchr(finding->text, ':'));
	}
	talloc_free(findings->list);
	return all;
}

static struct paths paths_for(TALLOC_CTX *mem_ctx, const char *text)
{
	return (struct paths){
		.etc = "/etc/ctdb",
		.var = "/var/lib/ctdb",
		.config = text != NULL ? file_of(mem_ctx, text, strlen(text)) : "/nonexistent",
	};
}

static const char *remarks(TALLOC_CTX *mem_ctx, const char *text)
{
	const struct paths paths = paths_for(mem_ctx, text);
	struct findings findings = { 0 };

	assert_non_null(config_read(mem_ctx, &paths, &findings));
	return said(mem_ctx, &findings);
}

static struct config *good(TALLOC_CTX *mem_ctx, const char *text)
{
	const struct paths paths = paths_for(mem_ctx, text);
	struct config *config = NULL;
	struct error error;

	if (config_load(mem_ctx, &paths, &config, &error) != 0) {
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
	expect_in(remarks(*state, "[cluster]\ncluster lock = !x"), "without \"cluster lock note");
}

static void unknown_and_old_keys_bring_warnings(void **state)
{
	assert_string_equal(
		remarks(*state, "[cluster]\ntransport = ib\n[x]\ncolour = red\n[Loging]\n"
				"[logging]\nlog_levl = INFO\ntdb mutexes = no\n"),
		"warning:3: ignoring the unknown section [x]\n"
		"warning:4: ignoring the unknown key \"colour\" in [x]\n"
		"warning:5: ignoring the unknown section [Loging]; did you mean [logging]?\n"
		"warning:7: ignoring the unknown key \"log_levl\" in [logging]; "
		"did you mean \"log level\" in [logging]?\n"
		"warning:8: ignoring the unknown key \"tdb mutexes\" in [logging]; "
		"did you mean \"tdb mutexes\" in [database]?\n"
		"warning: write \"links\" instead of \"transport\": Debian's event scripts fail on "
		"any transport but tcp\n");
	expect_in(remarks(*state, "[cluster]\nlinks = ib\n\nlinks = tcp"),
		  "warning:4: this \"links\" replaces that of line 2");
	expect_in(remarks(*state, "[cluster]\ncluster lock = /a\nrecovery lock = /b"),
		  "\"recovery lock\" is ignored");
	expect_in(remarks(*state, "[cluster]\ncluster lock = \"/a\""), "neither / nor !");
}

static void a_near_miss_of_a_vital_key_is_an_error(void **state)
{
	static const char *const cases[][2] = {
		{ "[cluster]\ncluster_lock = /x", "cluster lock" },
		{ "[cluster]\nclutser lok = /x", "cluster lock" },
		{ "[cluster]\ncluster\xC2\xA0lock = /x", "cluster lock" },
		{ "[clutser]\ncluster lock = /x", "cluster lock" },
		{ "[global]\ncluster lock = /x", "cluster lock" },
		{ "[logging]\ncluster lock = /x", "cluster lock" },
		{ "#[cluster]\ncluster lock = /x", "cluster lock" },
		{ "[cluster]\nlock file = /x", "cluster lock" },
		{ "[cluster]\nreclock = !helper", "cluster lock" },
		{ "\nCTDB_RECOVERY_LOCK=/x", "cluster lock" },
		{ "[cluster]\nrecover lock = /x", "recovery lock" },
		{ "[cluster]\ncluster lock notes = /x", "cluster lock note" },
		{ "[cluster]\nnode adress = ::1", "node address" },
		{ "[cluster]\nnode list = /x", "nodes list" },
		{ "[cluster]\nnodes file = /x", "nodes list" },
		{ "[failover]\nfailure timeout = 1s", "failure timeout" },
		{ "[database]\npersistant database directory = /",
		  "persistent database directory" },
		{ "[database]\nstate db dir = /", "state database directory" },
		{ "[failover]\ndisable = true", "disabled" },
		{ "[fail over]\ndisabled = true", "disabled" },
		{ "[legacy]\ndisabled = true", "disabled" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *all = remarks(*state, cases[i][0]);

		expect_in(all, "error:2: it is not safe to ignore");
		expect_in(strstr(all, "error"),
			  talloc_asprintf(*state, "\"%s\" in [", cases[i][1]));
	}
}

static void unrelated_keys_are_no_near_misses(void **state)
{
	static const char *const files[] = {
		"[legacy]\nrecmaster capability = false\nstart as disable = true",
		"[cluster]\ncluster name = a\ncluster id = 1\nnode name = b\nlock timeout = 5",
		"[cluster]\nblock device = /dev/a\nfailover timeout = 5\nleader timeouts = 5",
		"[cluster]\nlock debug script = /etc/ctdb/debug_locks.sh",
		"[cluster]\nrecovery lock = /x\nlock helper = /y",
		"[global]\nlock directory = /x\nstate directory = /y",
		"[monitoring]\ndisabled = true\n[failover]\nenabled = true",
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		good(*state, files[i]);
		expect_in(remarks(*state, files[i]), "ignoring the unknown key");
	}
}

static void comments_end_where_they_cannot_be_the_value(void **state)
{
	static const char text[] =
		"[logging] ; a\nlocation = SysLog:UDP # b\nlog level = info;c\n"
		"[cluster]\nnode address = Alpha:99 ; d\nnodes list = /no#where # e\n"
		"[database]\nstate database directory = /tmp\t# f\n"
		"[event]\ndebug script = none.sh ; g\n";
	const struct config *config = good(*state, text);

	assert_string_equal(remarks(*state, text), "");
	assert_string_equal(config->log_location, "syslog:udp");
	assert_int_equal(config->log_level, LEVEL_INFO);
	assert_string_equal(config->node_address->name, "alpha");
	assert_int_equal(address_port(&config->node_address->address), 99);
	assert_string_equal(config->nodes_list, "/no#where");
	assert_string_equal(config->state_directory, "/tmp");
	assert_string_equal(config->event_debug_script, "none.sh");
}

static void paths_and_commands_keep_what_looks_like_a_comment(void **state)
{
	static const char text[] = "[cluster]\ncluster lock = /a;b # c\nnodes list = !list ; d\n"
				   "[logging]\nlocation = FILE:/Log#1\n";
	const struct config *config = good(*state, text);

	assert_string_equal(config->cluster_lock, "/a;b # c");
	assert_string_equal(config->nodes_list, "!list ; d");
	assert_string_equal(config->log_location, "file:/Log#1");
	assert_string_equal(remarks(*state, text),
			    "warning:2: \"# c\" counts as part of \"cluster lock\"; if it is a "
			    "comment, give it a line of its own\n"
			    "warning:3: \"; d\" counts as part of \"nodes list\"; if it is a "
			    "comment, give it a line of its own\n");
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
		{ "[logging]\nlog level =\xC2\xA0INFO\n", "is a no-break space" },
		{ "[logging]\nlog level = 11\n", "ERROR, WARNING" },
		{ "[logging]\nlocation = /var/log/ctdb\n", "file:PATH" },
		{ "[database]\nstate database directory = /nonexistent\n",
		  "directory that exists" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct paths paths = paths_for(*state, cases[i][0]);
		struct config *config;
		struct error error;

		assert_int_not_equal(config_load(*state, &paths, &config, &error), 0);
		expect_in(error.text, cases[i][1]);
	}
}

static void nodes_are_numbered_by_their_lines(void **state)
{
	static const char text[] =
		"\xEF\xBB\xBF 192.0.2.1 # first\r\n\r\n #192.0.2.2\r\n\t2001:DB8::3";
	const struct ctdb_node_map *map;
	struct node_list *list;
	struct error error;

	assert_int_equal(nodes_load(*state, file_of(*state, text, strlen(text)), &list, &error), 0);
	map = list->map;
	assert_int_equal(map->count, 3);
	assert_string_equal(address_host_port(&map->nodes[0].address).text, "192.0.2.1:4379");
	assert_int_equal(map->nodes[1].flags, CTDB_NODE_DELETED);
	assert_string_equal(address_host_port(&map->nodes[2].address).text, "[2001:db8::3]:4379");

	assert_int_equal(nodes_load(*state, "!printf  ::1\\n::2", &list, &error), 0);
	assert_int_equal(list->map->count, 2);
}

static void hosts_have_many_forms(UNUSED void **state)
{
	static const char *const forms[][2] = {
		{ "192.0.2.1:4379", "192.0.2.1" },
		{ "192.0.2.1:0080", "192.0.2.1:80" },
		{ "[2001:DB8::1]:5", "[2001:db8::1]:5" },
		{ "[::1]", "::1" },
		{ "::1:5", "::0.1.0.5" },
		{ "Node-1.Example.", "node-1.example." },
		{ "1st_node:65535", "1st_node:65535" },
	};
	static const char *const mistakes[] = {
		"",	 "10.1", "10.0.0.256", "10.0.0.l",  "1O.0.0.1", "0x7f000001",  "a..b",
		"-a",	 "a b",	 "a:",	       "a:0",	    "a:65536",	"a:b",	       ":5",
		"[a]:5", "[::1", "[::1]5",     "[::1]:5:6", "[]",	"10.0.0.1/24", "fe80:::1",
	};
	struct host host;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		assert_int_equal(host_parse(forms[i][0], &host), 0);
		assert_string_equal(host_format(host.name, &host.address).text, forms[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		if (host_parse(mistakes[i], &host) == 0) {
			fail_msg("\"%s\" is taken", mistakes[i]);
		}
	}
}

static struct node_list *nodes_of(TALLOC_CTX *mem_ctx, const char *text, const char **remark)
{
	struct findings findings = { 0 };
	struct node_list *list =
		nodes_parse(mem_ctx, talloc_strdup(mem_ctx, text), "nodes", &findings);

	*remark = said(mem_ctx, &findings);
	return list;
}

static void a_comment_in_the_nodes_file_brings_a_warning(void **state)
{
	const char *remark;

	nodes_of(*state, "#::1\n## ::2 gone in May\n#[::3]:5 # old\n::4", &remark);
	assert_string_equal(remark, "");
	nodes_of(*state, "#alpha\nbeta", &remark);
	assert_string_equal(remark, "");
	nodes_of(*state, "::1\n\n# rack2\n::2", &remark);
	expect_in(remark,
		  "warning:3: this looks like a comment, but it counts as the deleted node 1");
	nodes_of(*state, "# our nodes\nbeta", &remark);
	expect_in(remark, "warning:1:");
	nodes_of(*state, "; our nodes\nbeta\nBETA:4379", &remark);
	expect_in(remark, "error:1: \"; our nodes\" is not");
	expect_in(remark, "error:3: BETA:4379 is already the address of node 1");
}

static void node_lists_travel_and_compare(void **state)
{
	const char *remark;
	struct node_list *plain = nodes_of(*state, "::1\n#::2\n::3", &remark);
	struct node_list *named = nodes_of(*state, "::1\n#b\nc\n#d", &remark), *back;
	struct bytes bytes = node_list_encode(*state, named);

	assert_true(bytes_equal(node_list_encode(*state, plain), node_map_bytes(plain->map)));
	assert_int_equal(node_list_decode(*state, bytes_of(bytes.data, bytes.size - 1), &back),
			 EBADMSG);
	assert_int_equal(node_list_decode(*state, bytes, &back), 0);
	assert_int_equal(node_lists_difference(named, back), CTDB_UNKNOWN_PNN);
	assert_int_equal(node_lists_difference(named, nodes_of(*state, "::1\n#\ne", &remark)), 2);
	assert_int_equal(node_lists_difference(plain, nodes_of(*state, "[::1]:5", &remark)), 0);

	assert_int_equal(node_lists_difference(named, plain), 2);
	named->map->nodes[2].address = plain->map->nodes[2].address;
	assert_int_equal(node_lists_difference(named, plain), CTDB_UNKNOWN_PNN);
	assert_int_equal(node_lists_difference(named, back), CTDB_UNKNOWN_PNN);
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
		struct node_list *list;
		struct error error;

		assert_int_not_equal(nodes_load(*state, cases[i][0], &list, &error), 0);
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
		unit_case(a_near_miss_of_a_vital_key_is_an_error),
		unit_case(unrelated_keys_are_no_near_misses),
		unit_case(comments_end_where_they_cannot_be_the_value),
		unit_case(paths_and_commands_keep_what_looks_like_a_comment),
		unit_case(bad_settings_name_line_and_cause),
		unit_case(nodes_are_numbered_by_their_lines),
		unit_case(hosts_have_many_forms),
		unit_case(a_comment_in_the_nodes_file_brings_a_warning),
		unit_case(node_lists_travel_and_compare),
		unit_case(bad_nodes_name_the_cause),
	};

	return unit_main(argc, argv, tests);
}
