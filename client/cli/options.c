#include "client/cli/options.h"

#include <errno.h>
#include <inttypes.h>
#include <popt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/log.h"
#include "common/protocol.h"
#include "common/text.h"

#define DEFAULT_REQUEST_LIMIT_S 10
#define DEFAULT_RUN_LIMIT_S 120

static const struct poptOption table[] = {
	{ "node", 'n', POPT_ARG_STRING, NULL, 'n', "ask this node; or set something on all",
	  "PNN|all" },
	{ "timelimit", 't', POPT_ARG_STRING, NULL, 't', "wait this long for each answer (10)",
	  "SECONDS" },
	{ "maxruntime", 'T', POPT_ARG_STRING, NULL, 'T',
	  "end the whole run after this long ($CTDB_TIMEOUT or 120)", "SECONDS" },
	{ NULL, 'X', POPT_ARG_NONE, NULL, 'X', "print tables for scripts to read", NULL },
	{ NULL, 'Y', POPT_ARG_NONE, NULL, 'X', "the same as -X", NULL },
	{ "separator", 'x', POPT_ARG_STRING, NULL, 'x', "with -X, put this between columns (|)",
	  "TEXT" },
	{ "json", 'j', POPT_ARG_NONE, NULL, 'j', "report in JSON", NULL },
	{ "verbose", 'v', POPT_ARG_NONE, NULL, 'v', "print more, where a command has more", NULL },
	{ "debug", 'd', POPT_ARG_STRING, NULL, 'd', "the log level of this program", "LEVEL" },
	{ "help", '?', POPT_ARG_NONE, NULL, '?', "the same as the help command", NULL },
	{ "usage", '\0', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, '?', NULL, NULL },
	POPT_TABLEEND,
};

int parse_u64(const char *what, const char *text, uint64_t max, uint64_t *number,
	      struct error *error)
{
	if (!text_to_number(text, max, number)) {
		return error_set(error, EINVAL, "\"%s\" is not %s (0 to %" PRIu64 ")", text, what,
				 max);
	}
	return 0;
}

int parse_u32(const char *what, const char *text, uint32_t max, uint32_t *number,
	      struct error *error)
{
	uint64_t wide = 0;
	int ret = parse_u64(what, text, max, &wide, error);

	*number = wide;
	return ret;
}

int parse_log_level(const char *text, int *level, struct error *error)
{
	if (!log_level_parse(text, level)) {
		return error_set(
			error, EINVAL,
			"\"%s\" is not a log level (ERROR, WARNING, NOTICE, INFO or DEBUG)", text);
	}
	return 0;
}

int parse_address(const char *text, uint16_t port, union address *address, struct error *error)
{
	if (address_parse(text, port, address) != 0) {
		return error_set(error, EINVAL, "\"%s\" is not an IP address", text);
	}
	return 0;
}

static int parse_seconds(const char *text, uint32_t *seconds, struct error *error)
{
	return parse_u32("a number of seconds", text, INT32_MAX, seconds, error);
}

static int apply(TALLOC_CTX *mem_ctx, struct options *options, int letter, const char *value,
		 struct error *error)
{
	switch (letter) {
	case 'n':
		options->all_nodes = strcmp(value, "all") == 0;
		options->node = CTDB_CURRENT_NODE;
		return options->all_nodes ? 0
					  : parse_u32("a node number", value, INT32_MAX,
						      &options->node, error);
	case 't':
		return parse_seconds(value, &options->request_limit_s, error);
	case 'T':
		return parse_seconds(value, &options->run_limit_s, error);
	case 'd':
		return parse_log_level(value, &options->log_level, error);
	case 'x':
		options->separator = talloc_strdup(mem_ctx, value);
		return options->separator != NULL ? 0 : error_no_memory(error);
	case 'X':
		options->machine_readable = true;
		return 0;
	case 'j':
		options->json = true;
		return 0;
	case 'v':
		options->verbose = true;
		return 0;
	default:
		options->help = true;
		return 0;
	}
}

static int read_options(TALLOC_CTX *mem_ctx, poptContext popt, struct options *options,
			struct error *error)
{
	int letter;

	while ((letter = poptGetNextOpt(popt)) > 0) {
		char *value = poptGetOptArg(popt);
		int ret = apply(mem_ctx, options, letter, value, error);

		free(value);
		if (ret != 0) {
			return error_prefix(error, ret, "-%c", letter);
		}
	}
	if (letter != -1) {
		return error_set(error, EINVAL, "%s: %s", poptBadOption(popt, 0),
				 poptStrerror(letter));
	}
	if (options->json && options->machine_readable) {
		return error_set(error, EINVAL, "-j and -X exclude each other");
	}
	return 0;
}

static int read_words(TALLOC_CTX *mem_ctx, poptContext popt, int argc, struct options *options,
		      struct error *error)
{
	const char *word;

	options->words = talloc_zero_array(mem_ctx, char *, argc + 1);
	if (options->words == NULL) {
		return error_no_memory(error);
	}
	while ((word = poptGetArg(popt)) != NULL) {
		options->words[options->word_count] = talloc_strdup(options->words, word);
		if (options->words[options->word_count++] == NULL) {
			return error_no_memory(error);
		}
	}
	return 0;
}

static int read_environment(struct options *options, struct error *error)
{
	const char *timeout = getenv("CTDB_TIMEOUT");

	if (timeout != NULL && timeout[0] != '\0' &&
	    parse_seconds(timeout, &options->run_limit_s, error) != 0) {
		return error_prefix(error, EINVAL, "CTDB_TIMEOUT");
	}
	return 0;
}

int options_parse(TALLOC_CTX *mem_ctx, int argc, const char **argv, struct options *options,
		  struct error *error)
{
	poptContext popt = poptGetContext("ctdb", argc, argv, table, 0);
	int ret;

	if (popt == NULL) {
		return error_no_memory(error);
	}
	*options = (struct options){
		.node = CTDB_CURRENT_NODE,
		.request_limit_s = DEFAULT_REQUEST_LIMIT_S,
		.run_limit_s = DEFAULT_RUN_LIMIT_S,
		.log_level = LEVEL_WARNING,
		.separator = "|",
	};
	ret = read_environment(options, error);
	if (ret == 0) {
		ret = read_options(mem_ctx, popt, options, error);
	}
	if (ret == 0) {
		ret = read_words(mem_ctx, popt, argc, options, error);
	}
	poptFreeContext(popt);
	return ret;
}

void options_print_help(void)
{
	for (const struct poptOption *option = table; option->descrip != NULL; option++) {
		char forms[40];

		snprintf(forms, sizeof(forms), "-%c%s%s %s", option->shortName,
			 option->longName != NULL ? ", --" : "",
			 option->longName != NULL ? option->longName : "",
			 option->argDescrip != NULL ? option->argDescrip : "");
		printf("  %-*s %s\n", HELP_COLUMN, forms, option->descrip);
	}
}
