/* Runs seeds, and reports each that breaks a promise. */
#include <inttypes.h>
#include <limits.h>
#include <popt.h>
#include <stdio.h>

#include "common/clock.h"
#include "tests/sim/sim.h"

#define FAULTS_PER_SEED 30
#define NO_TRAFFIC INT_MIN

/* In timeouts, after everything has healed. */
#define RECOVERY_LIMIT 30
#define CALM_PERIOD 2

static void await_service(struct world *w)
{
	for (int i = 0; i < 4 * RECOVERY_LIMIT; i++) {
		uint64_t views = w->views;

		if (!check_serving(w, w->listed)) {
			world_run(w, w->timeout_ms / 4);
			continue;
		}
		world_run(w, (uint64_t)CALM_PERIOD * w->timeout_ms);
		if (check_serving(w, w->listed) && check_votes_are_home(w) && w->views == views) {
			return;
		}
	}
	fail(w, "service does not return");
}

static void play(struct world *w)
{
	faults_set_up(w);
	for (int i = 0; i < FAULTS_PER_SEED && !has_failed(w); i++) {
		if (w->with_databases) {
			databases_inject(w);
		}
		faults_inject(w);
		/* Faults come close together, to land inside a view change, or far apart. */
		world_run(w, roll(w, 2) ? roll(w, 30) : roll(w, 5 * w->timeout_ms / 2));
	}
	faults_heal(w);
	await_service(w);
	if (w->with_databases && !has_failed(w) && !nodeset_is_empty(w->listed)) {
		databases_settle(w, w->listed);
	}
	if (!has_failed(w)) {
		trial_run(w);
	}
}

struct options {
	long long first, seeds;
	int seconds, databases, verbose, traffic;
};

static int run(const struct options *options)
{
	uint64_t end_ms = clock_now_ms() + (uint64_t)options->seconds * 1000;
	uint64_t steps = 0, views = 0, reads = 0, shared_reads = 0, commits = 0;
	uint64_t digest = 0, done = 0;
	bool failed = false;

	while (!failed &&
	       (options->seconds > 0 ? clock_now_ms() < end_ms : done < (uint64_t)options->seeds)) {
		struct world *w = talloc_zero(NULL, struct world);

		w->seed = options->first + done++;
		w->random_state = hash_u64(w->seed + 1);
		w->verbose = options->verbose;
		w->with_databases = options->databases;
		play(w);
		failed = has_failed(w);
		if (failed) {
			printf("seed %" PRIu64 " fails: %s\nreplay it: ./dev sim --first %" PRIu64
			       " --seeds 1 --verbose%s\n",
			       w->seed, w->failure.text, w->seed,
			       w->with_databases ? " --databases" : "");
		}
		steps += w->steps;
		views += w->views;
		reads += w->reads;
		shared_reads += w->shared_reads;
		commits += w->commits;
		digest = hash_u64(digest ^ w->digest);
		talloc_free(w->databases);
		talloc_free(w);
	}
	printf("%" PRIu64 " seeds, %" PRIu64 " steps, %" PRIu64 " views, ", done, steps, views);
	if (options->databases) {
		printf("%" PRIu64 " reads, %" PRIu64 " commits, %" PRIu64
		       " reads of read-only copies, ",
		       reads, commits, shared_reads);
	}
	printf("digest %016" PRIx64 "\n", digest);
	return failed;
}

static int count_traffic(const struct options *options)
{
	struct world *w;
	bool failed;

	if (options->traffic < 3 || options->traffic > MAX_NODES || options->databases) {
		fprintf(stderr, "--traffic takes 3 to %d nodes, and no --databases\n", MAX_NODES);
		return 2;
	}
	w = talloc_zero(NULL, struct world);
	w->random_state = hash_u64(options->first + 1);
	w->verbose = options->verbose;
	traffic_count(w, options->traffic);
	failed = has_failed(w);
	if (failed) {
		printf("it fails: %s\n", w->failure.text);
	}
	talloc_free(w);
	return failed;
}

int main(int argc, const char **argv)
{
	struct options options = { .first = 1, .seeds = 1000, .traffic = NO_TRAFFIC };
	const struct poptOption table[] = {
		{ "first", 0, POPT_ARG_LONGLONG, &options.first, 0, "the first seed (1)", "SEED" },
		{ "seeds", 0, POPT_ARG_LONGLONG, &options.seeds, 0, "how many to run (1000)", "N" },
		{ "seconds", 0, POPT_ARG_INT, &options.seconds, 0, "run this long instead", "S" },
		{ "databases", 0, POPT_ARG_NONE, &options.databases, 0, "run databases too", NULL },
		{ "traffic", 0, POPT_ARG_INT, &options.traffic, 0,
		  "count the packets of so many nodes instead", "NODES" },
		{ "verbose", 0, POPT_ARG_NONE, &options.verbose, 0, "tell all that happens", NULL },
		POPT_AUTOHELP POPT_TABLEEND
	};
	poptContext popt = poptGetContext(NULL, argc, argv, table, 0);
	bool valid = poptGetNextOpt(popt) == -1 && poptPeekArg(popt) == NULL && options.seeds > 0;

	if (!valid) {
		poptPrintUsage(popt, stderr, 0);
	}
	poptFreeContext(popt);
	if (!valid) {
		return 2;
	}
	return options.traffic != NO_TRAFFIC ? count_traffic(&options) : run(&options);
}
