#include "client/cli/checkconfig.h"

#include "client/cli/json.h"

static const char *plural(unsigned count)
{
	return count == 1 ? "" : "s";
}

static const char *severity_of(const struct finding *finding)
{
	return finding->severity == SEVERITY_ERROR ? "error" : "warning";
}

static json_t *json_of_report(const struct findings *findings, unsigned nodes_asked)
{
	json_t *list = json_array();

	for (size_t i = 0; i < talloc_array_length(findings->list); i++) {
		list = with_item(list, json_pack("{s:s, s:o}", "severity",
						 severity_of(&findings->list[i]), "text",
						 json_of_text(findings->list[i].text)));
	}
	return json_pack("{s:o, s:o, s:o, s:o}", "errors",
			 json_of_number(findings->counts[SEVERITY_ERROR]), "warnings",
			 json_of_number(findings->counts[SEVERITY_WARNING]), "nodes_compared",
			 json_of_number(nodes_asked), "findings", list);
}

static void report(const struct findings *findings, unsigned nodes_asked)
{
	unsigned errors = findings->counts[SEVERITY_ERROR];
	unsigned warnings = findings->counts[SEVERITY_WARNING];
	size_t listed = talloc_array_length(findings->list);

	for (size_t i = 0; i < listed; i++) {
		printf("%s: %s\n", severity_of(&findings->list[i]), findings->list[i].text);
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
	if (cli->options.json) {
		ret = print_json(json_of_report(&check.findings, nodes_asked), &cli->error);
	} else {
		report(&check.findings, nodes_asked);
	}
	cli->exit_status = findings_settle(&check.findings, &cli->error) != 0;
	return ret;
}

static const struct command commands[] = {
	{ "checkconfig", "", "check the configuration, and compare it with the running nodes",
	  .run = run_checkconfig, .has_json = true, .reach = OFFLINE,
	  .example = "ctdb checkconfig" },
};

const struct command_group checkconfig_group = { "Configuration files", commands,
						 ARRAY_SIZE(commands) };
