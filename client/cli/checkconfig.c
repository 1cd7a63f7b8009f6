#include "client/cli/checkconfig.h"

static const char *plural(unsigned count)
{
	return count == 1 ? "" : "s";
}

static void report(const struct findings *findings, unsigned nodes_asked)
{
	unsigned errors = findings->counts[SEVERITY_ERROR];
	unsigned warnings = findings->counts[SEVERITY_WARNING];
	size_t listed = talloc_array_length(findings->list);

	for (size_t i = 0; i < listed; i++) {
		printf("%s: %s\n",
		       findings->list[i].severity == SEVERITY_ERROR ? "error" : "warning",
		       findings->list[i].text);
	}
	if (listed < errors + warnings) {
		printf("(%zu more are not shown)\n", errors + warnings - listed);
	}
	printf("%u error%s, %u warning%s; ", errors, plural(errors), warnings, plural(warnings));
	if (nodes_asked > 0) {
		printf("compared with %u running node%s\n", nodes_asked, plural(nodes_asked));
	} else {
		puts("no running node was compared");
	}
}

static int run_checkconfig(struct cli *cli, UNUSED char **args)
{
	struct check check = { .cli = cli };
	int ret = paths_find(cli, &check.paths, &cli->error);
	unsigned nodes_asked = 0;

	if (ret != 0) {
		return ret;
	}
	check.setup = setup_read(cli, check.paths, &check.findings);
	if (check.setup != NULL) {
		check_machine(&check);
		check_scripts(&check);
		check_for_debian(&check);
		nodes_asked = check_cluster(&check);
	}
	report(&check.findings, nodes_asked);
	cli->exit_status = findings_settle(&check.findings, &cli->error) != 0;
	return 0;
}

static const struct command commands[] = {
	{ "checkconfig", "", "check the configuration, and compare it with the running nodes",
	  .run = run_checkconfig, .reach = OFFLINE, .example = "ctdb checkconfig" },
};

const struct command_group checkconfig_group = { "Configuration files", commands,
						 ARRAY_SIZE(commands) };
