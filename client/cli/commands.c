/* The list of all commands, and those that describe the program itself. */
#include "client/cli/cli.h"

#include <ctype.h>
#include <errno.h>

#include "client/cli/json.h"
#include "common/nearest.h"

static int run_version(struct cli *cli, UNUSED char **args)
{
	if (cli->options.json) {
		return print_object(cli, "{s:s}", "version", FERRY_VERSION);
	}
	puts(FERRY_VERSION);
	return 0;
}

static const struct command commands[] = {
	{ "version", "", "print the version of this program", .run = run_version, .reach = OFFLINE,
	  .has_json = true, .example = "ctdb -j version" },
	{ "help", "[COMMAND]", "describe one command, or list all", .run = commands_help,
	  .has_json = true, .max_args = 1, .reach = OFFLINE, .example = "ctdb help setvar" },
};

static const struct command_group program_group = { "This program", commands,
						    ARRAY_SIZE(commands) };

static const struct command_group *const groups[] = {
	&status_group,	  &membership_group, &service_group,	  &events_group,
	&addresses_group, &takeover_group,   &tickles_group,	  &gateways_group,
	&databases_group, &records_group,    &transactions_group, &backups_group,
	&tdb_files_group, &daemon_group,     &statistics_group,	  &diagnosis_group,
	&monitor_group,	  &settings_group,   &checkconfig_group,  &nodes_file_group,
	&keys_group,	  &program_group,
};

int command_find(const char *name, const struct command **command, struct error *error)
{
	struct nearest nearest = { .typed = name };

	for (size_t g = 0; g < ARRAY_SIZE(groups); g++) {
		for (size_t i = 0; i < groups[g]->count; i++) {
			if (strcmp(groups[g]->commands[i].name, name) == 0) {
				*command = &groups[g]->commands[i];
				return 0;
			}
			nearest_offer(&nearest, groups[g]->commands[i].name);
		}
	}
	if (nearest.word != NULL) {
		return error_set(error, ENOENT, "there is no command \"%s\"; did you mean %s?",
				 name, nearest.word);
	}
	return error_set(error, ENOENT, "there is no command \"%s\"; `ctdb help` lists them", name);
}

static void print_overview(void)
{
	puts("usage: ctdb [OPTION...] COMMAND [ARGUMENT...]");
	for (size_t g = 0; g < ARRAY_SIZE(groups); g++) {
		printf("\n%s:\n", groups[g]->title);
		for (size_t i = 0; i < groups[g]->count; i++) {
			const struct command *command = &groups[g]->commands[i];
			int room = HELP_COLUMN - 1 - (int)strlen(command->name);

			printf("  %s %-*s %s\n", command->name, room, command->arguments,
			       command->summary);
		}
	}
	puts("\nOptions, before or after the command:");
	options_print_help();
}

static void print_details(const struct command *command)
{
	static const char *const reaches[] = {
		[ANY_NODE] = "Asks the local node, or the one that -n names.",
		[ALL_NODES] =
			"Acts on the local node, on the one that -n names, or with -n all on each.",
		[LOCAL_NODE] = "Asks the local node only.",
		[NAMED_NODE] = "Works on the local node; a status may be asked of another with -n.",
		[OFFLINE] = "Works without a daemon.",
	};

	printf("usage: ctdb %s%s%s\n\n", command->name, command->max_args > 0 ? " " : "",
	       command->arguments);
	printf("%c%s.\n", toupper(command->summary[0]), command->summary + 1);
	puts(reaches[command->reach]);
	if (command->has_json) {
		puts("Prints JSON with -j.");
	}
	printf("\nExample:\n  %s\n", command->example);
}

static json_t *json_of_command(const struct command *command)
{
	return json_pack("{s:s, s:s, s:s, s:s, s:b}", "name", command->name, "arguments",
			 command->arguments, "summary", command->summary, "example",
			 command->example, "json", command->has_json);
}

static json_t *json_of_commands(void)
{
	json_t *list = json_array();

	for (size_t g = 0; g < ARRAY_SIZE(groups); g++) {
		for (size_t i = 0; i < groups[g]->count; i++) {
			list = with_item(list, json_of_command(&groups[g]->commands[i]));
		}
	}
	return list;
}

int commands_help(struct cli *cli, char **args)
{
	const struct command *command;
	int ret;

	if (args[0] == NULL && cli->options.json) {
		return print_object(cli, "{s:o}", "commands", json_of_commands());
	}
	if (args[0] == NULL) {
		print_overview();
		return 0;
	}
	ret = command_find(args[0], &command, &cli->error);
	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:[o]}", "commands", json_of_command(command));
	}
	if (ret == 0) {
		print_details(command);
	}
	return ret;
}
