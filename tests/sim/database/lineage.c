/*
 * The reference model of the persistent database. It knows each content that a disk has ever had,
 * and which writes have led to it. A restore counts as keeping the writes that it replaces.
 */
#include "tests/sim/database/database.h"

#define WORDS (MAX_WRITES / 64)

struct writes {
	uint64_t words[WORDS];
};

struct state {
	struct content content;
	struct writes includes;
	struct state *older;
};

struct attempt {
	enum write_kind kind;
	uint32_t seqnum;
	uint64_t began;
	const struct state *base;
	uint64_t restored_in; /* The epoch of an acknowledged restore. */
};

struct lineage {
	struct state *newest;
	struct attempt attempts[MAX_WRITES];
	uint32_t last_write;
	struct writes refused;
	struct writes owed; /* Acknowledged, and not lost with the last disk that had them. */
	uint64_t last_restored;
	bool has_had_losses;
};

static bool has(const struct writes *writes, uint32_t write)
{
	return writes->words[write / 64] >> write % 64 & 1;
}

static void add(struct writes *writes, uint32_t write)
{
	writes->words[write / 64] |= UINT64_C(1) << write % 64;
}

static void add_all(struct writes *writes, const struct writes *more)
{
	for (size_t i = 0; i < WORDS; i++) {
		writes->words[i] |= more->words[i];
	}
}

/* The first of `writes` whose presence in `others` is as given, or 0. */
static uint32_t first_of(const struct writes *writes, const struct writes *others, bool present)
{
	for (size_t i = 0; i < WORDS; i++) {
		uint64_t found =
			writes->words[i] & (present ? others->words[i] : ~others->words[i]);

		if (found != 0) {
			return i * 64 + __builtin_ctzll(found);
		}
	}
	return 0;
}

struct lineage *lineage_new(struct world *w)
{
	return talloc_zero(w, struct lineage);
}

static struct state *state_with(struct lineage *lineage, const struct content *content)
{
	struct state *state = lineage->newest;

	while (state != NULL && !content_equal(&state->content, content)) {
		state = state->older;
	}
	if (state == NULL) {
		state = talloc(lineage, struct state);
		*state = (struct state){ .content = *content, .older = lineage->newest };
		lineage->newest = state;
	}
	return state;
}

static const struct state *state_of(const struct world *w, uint32_t pnn)
{
	return state_with(w->databases->lineage, disk_content(w->databases->disks[pnn]));
}

uint32_t lineage_begin(struct daemon *d, enum write_kind kind, uint32_t seqnum)
{
	struct lineage *lineage = d->w->databases->lineage;

	lineage_check_copy(d);
	if (lineage->last_write == MAX_WRITES - 1) {
		return 0;
	}
	lineage->attempts[++lineage->last_write] =
		(struct attempt){ kind, seqnum, next_tick(d->w), state_of(d->w, d->node->pnn), 0 };
	trace(d->w, "node %u begins write %u, a %s with number %u", d->node->pnn,
	      lineage->last_write, kind == WRITE_COMMIT ? "commit" : "restore", seqnum);
	return lineage->last_write;
}

void lineage_applied(struct daemon *d, uint32_t write, const struct content *before,
		     const struct content *after)
{
	struct lineage *lineage = d->w->databases->lineage;
	struct state *state = state_with(lineage, after);

	add_all(&state->includes, &state_with(lineage, before)->includes);
	add(&state->includes, write);
	if (lineage->attempts[write].kind == WRITE_RESTORE) {
		lineage->last_restored = next_tick(d->w);
	}
	/* Only a restore gets this far, by which the operator gives up what the copies lack. */
	if (!is_healthy(d)) {
		add_all(&state->includes, &lineage->owed);
	}
}

static bool serves_sound_copy(const struct daemon *d)
{
	return node_runs_clients(d->w, d->node) && d->node->machine != NULL && is_healthy(d) &&
	       !disk_is_damaged(d->w->databases->disks[d->node->pnn]);
}

void lineage_check_copy(struct daemon *d)
{
	const struct lineage *lineage = d->w->databases->lineage;
	const struct writes *includes = &state_of(d->w, d->node->pnn)->includes;
	uint32_t lacking = first_of(&lineage->owed, includes, false);
	uint32_t unwanted = first_of(&lineage->refused, includes, true);

	if (!serves_sound_copy(d) || d->w->forked) {
		return;
	}
	if (lacking != 0) {
		fail(d->w, "P2: node %u serves without write %u, which was acknowledged",
		     d->node->pnn, lacking);
	}
	if (unwanted != 0) {
		fail(d->w, "I30: node %u serves with write %u, which has failed", d->node->pnn,
		     unwanted);
	}
}

static void check_number(struct world *w, uint32_t write)
{
	const struct lineage *lineage = w->databases->lineage;
	const struct attempt *attempt = &lineage->attempts[write];

	for (uint32_t other = 1; other <= lineage->last_write; other++) {
		const struct attempt *rival = &lineage->attempts[other];

		if (has(&lineage->owed, other) && rival->seqnum == attempt->seqnum &&
		    lineage->last_restored < MIN(rival->began, attempt->began)) {
			fail(w, "I30: writes %u and %u are both acknowledged as number %u", other,
			     write, attempt->seqnum);
		}
	}
}

/*
 * A restore is tried again after a view change. What a failed try has left on a node outside the
 * later view is no copy of it: nothing on that disk or any other says that it has ever succeeded.
 */
static bool is_on_a_disk(const struct world *w, uint32_t write)
{
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		if (has(&state_of(w, pnn)->includes, write) &&
		    disk_epoch(w->databases->disks[pnn]) >=
			    w->databases->lineage->attempts[write].restored_in) {
			return true;
		}
	}
	return false;
}

static void acknowledge(struct world *w, uint32_t write)
{
	struct lineage *lineage = w->databases->lineage;

	if (lineage->has_had_losses && !is_on_a_disk(w, write)) {
		return;
	}
	for (uint32_t pnn = 0; pnn < w->count && !w->forked; pnn++) {
		if (w->databases->daemons[pnn] != NULL &&
		    serves_sound_copy(w->databases->daemons[pnn]) &&
		    !has(&state_of(w, pnn)->includes, write)) {
			fail(w, "I29: write %u is acknowledged, but not on node %u", write, pnn);
		}
	}
	if (!w->forked) {
		check_number(w, write);
	}
	add(&lineage->owed, write);
	w->commits++;
}

static void refuse(struct daemon *d, uint32_t write)
{
	add(&d->w->databases->lineage->refused, write);
	lineage_check_copy(d);
}

void lineage_answered(struct daemon *d, uint32_t write, enum write_result result)
{
	struct lineage *lineage = d->w->databases->lineage;
	struct attempt *attempt = &lineage->attempts[write];

	trace(d->w, "node %u hears of write %u: result %d", d->node->pnn, write, result);
	if (result == WRITE_DONE) {
		if (attempt->kind == WRITE_RESTORE) {
			attempt->restored_in = disk_epoch(d->w->databases->disks[d->node->pnn]);
		}
		acknowledge(d->w, write);
	} else if (result == WRITE_UNHEALTHY || result == WRITE_FAILED) {
		refuse(d, write);
	} else if (result == WRITE_STALE && attempt->base == state_of(d->w, d->node->pnn) &&
		   lineage->last_restored < attempt->began && !lineage->has_had_losses) {
		fail(d->w, "I31: write %u is called stale, though nothing has changed", write);
	}
}

void lineage_review_losses(struct world *w)
{
	struct lineage *lineage = w->databases->lineage;
	struct writes kept = { 0 };

	for (uint32_t write = 1; write <= lineage->last_write; write++) {
		if (has(&lineage->owed, write) && is_on_a_disk(w, write)) {
			add(&kept, write);
		}
	}
	lineage->owed = kept;
	lineage->has_had_losses = true;
}

bool lineage_has_had_losses(const struct world *w)
{
	return w->databases->lineage->has_had_losses;
}

void lineage_forgive(struct world *w)
{
	struct lineage *lineage = w->databases->lineage;

	lineage->owed = lineage->refused = (struct writes){ 0 };
}
