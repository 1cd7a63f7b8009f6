/*
 * Hellos are repeated until one is heard, since a daemon drops what nobody listens for yet. The
 * first one heard is answered, and that answer cannot be missed.
 *
 * A status says how many messages its sender has sent so far. It travels in line with them, so
 * it reveals a loss even if no other message follows.
 *
 * Whoever first has a verdict, good or bad, says goodbye and stays until the other answers or
 * closes. The answer tells nothing new, so it does no harm if closing the channel drops it.
 */
#include "tests/harness/peer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "common/clock.h"

/* Sends the note if it is due. Returns false if it still is. */
static bool flush_note(struct peer *peer, enum note_kind kind, bool *due)
{
	uint8_t buffer[NOTE_MAX_SIZE];

	if (*due) {
		const struct note note = {
			.version = NOTE_VERSION,
			.kind = kind,
			.pattern = peer->sender->pattern,
			.stage = peer->stage,
			.sent = peer->sender->sent.messages,
			.received = peer->checker.messages,
			.fault = peer->fault,
		};

		*due = peer->channel.send(peer->channel.arg, note_encode(&note, buffer)) != 0;
		peer->notes_sent += !*due;
	}
	return !*due;
}

static void send_what_is_due(struct peer *peer)
{
	struct bytes message;

	if (!flush_note(peer, NOTE_HELLO, &peer->hello_due) ||
	    !flush_note(peer, NOTE_GOODBYE, &peer->goodbye_due) || peer->state != PEER_PRESENT ||
	    !flush_note(peer, NOTE_STATUS, &peer->status_due)) {
		return;
	}
	while (sender_peek(peer->sender, &message) &&
	       peer->channel.send(peer->channel.arg, message) == 0) {
		sender_sent(peer->sender);
	}
}

static void leave(struct peer *peer, enum peer_state state)
{
	peer->goodbye_due |= peer->state == PEER_PRESENT;
	peer->state = state;
	peer->silent_ms = 0;
}

static void on_pump(UNUSED struct tevent_context *ev, UNUSED struct tevent_immediate *immediate,
		    void *arg)
{
	struct peer *peer = arg;

	peer->awake = false;
	if (peer->stage == STAGE_FLOODING && peer->sender->phase == SENDER_IDLE) {
		peer->stage = STAGE_DONE;
		peer->status_due = true;
	}
	if (peer->state == PEER_PRESENT && peer->stage == STAGE_DONE &&
	    peer->their_stage == STAGE_DONE) {
		leave(peer, PEER_LEAVING);
	}
	send_what_is_due(peer);
	if (peer->changed != NULL) {
		peer->changed(peer->changed_arg);
	}
}

/* All sending waits for the end of the event, so one status acknowledges a whole batch. */
static void wake(struct peer *peer)
{
	if (!peer->awake) {
		peer->awake = true;
		tevent_schedule_immediate(peer->pump, peer->ev, on_pump, peer);
	}
}

struct peer *peer_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const struct options *options,
		      const union address *address, struct channel channel)
{
	struct peer *peer;
	uint64_t seed;

	if (getrandom(&seed, sizeof(seed), 0) != sizeof(seed)) {
		return NULL;
	}
	peer = talloc(mem_ctx, struct peer);
	if (peer == NULL) {
		return NULL;
	}
	*peer = (struct peer){
		.options = options,
		.address = *address,
		.channel = channel,
		.ev = ev,
		.pump = tevent_create_immediate(peer),
		.sender = sender_new(peer, options, seed),
	};
	if (peer->pump == NULL || peer->sender == NULL) {
		TALLOC_FREE(peer);
		errno = ENOMEM;
	}
	return peer;
}

void peer_on_writable(struct peer *peer)
{
	peer->hello_due |= peer->state == PEER_AWAITED;
	wake(peer);
}

static void fail(struct peer *peer, enum peer_state state, enum fault_kind kind, const char *detail)
{
	(void)fault_set(&peer->fault, kind, "%s", detail);
	leave(peer, state);
}

/* Anything but a hello is left over from an earlier run. */
static void hear_awaited(struct peer *peer, const struct note *note)
{
	if (note->kind != NOTE_HELLO) {
		return;
	}
	peer->hello_due = true;
	if (note->version != NOTE_VERSION) {
		fail(peer, PEER_GONE, FAULT_PROTOCOL, "it runs an incompatible ctdb-harness");
		return;
	}
	peer->checker.pattern = note->pattern;
	peer->state = PEER_PRESENT;
	peer->silent_ms = 0;
}

static bool take_status(struct peer *peer, const struct note *note)
{
	peer->their_stage = note->stage;
	if (!checker_confirm(&peer->checker, note->sent, &peer->fault)) {
		return false;
	}
	return sender_acknowledge(peer->sender, note->received, clock_now_ns()) ||
	       fault_set(&peer->fault, FAULT_PROTOCOL,
			 "it acknowledges %" PRIu64 " messages, after %" PRIu64 " of %" PRIu64,
			 note->received, peer->sender->acknowledged.messages,
			 peer->sender->sent.messages);
}

static void hear_goodbye(struct peer *peer, const struct note *note)
{
	if (note->fault.kind != FAULT_NONE && peer->fault.kind == FAULT_NONE) {
		(void)fault_set(&peer->fault, note->fault.kind, "it reports: %s",
				note->fault.detail.text);
	} else if (peer->state == PEER_PRESENT) {
		take_status(peer, note);
	}
	leave(peer, PEER_GONE);
}

static void hear_present(struct peer *peer, const struct note *note)
{
	if (note->kind == NOTE_HELLO && note->pattern.seed != peer->checker.pattern.seed) {
		fail(peer, PEER_GONE, FAULT_CLOSED, "another harness has started in its place");
	} else if (note->kind == NOTE_STATUS && !take_status(peer, note)) {
		leave(peer, PEER_LEAVING);
	}
}

static void hear(struct peer *peer, const struct note *note)
{
	if (peer->state == PEER_AWAITED) {
		hear_awaited(peer, note);
	} else if (peer->state != PEER_GONE && note->kind == NOTE_GOODBYE) {
		hear_goodbye(peer, note);
	} else if (peer->state == PEER_PRESENT) {
		hear_present(peer, note);
	}
}

void peer_on_message(struct peer *peer, struct bytes message)
{
	struct note note;

	if (peer->state == PEER_PRESENT) {
		peer->silent_ms = 0;
	}
	if (note_decode(message, &note)) {
		hear(peer, &note);
	} else if (peer->state == PEER_PRESENT) {
		peer->status_due = true;
		if (!checker_take(&peer->checker, message, &peer->fault)) {
			leave(peer, PEER_LEAVING);
		}
	}
	wake(peer);
}

void peer_on_closed(struct peer *peer, const char *reason)
{
	if (peer->state == PEER_AWAITED) {
		error_format(&peer->obstacle, " (%s)", reason);
	} else {
		peer_on_unreachable(peer, reason);
	}
}

void peer_on_unreachable(struct peer *peer, const char *reason)
{
	if (peer->state < PEER_LEAVING) {
		fail(peer, PEER_GONE, FAULT_CLOSED, reason);
	} else {
		leave(peer, PEER_GONE);
	}
	wake(peer);
}

void peer_enter(struct peer *peer, enum stage stage)
{
	if (peer->state != PEER_PRESENT) {
		return;
	}
	if (stage != STAGE_READY) {
		sender_start(peer->sender, stage == STAGE_PINGING ? SENDER_PINGS : SENDER_FLOOD,
			     clock_now_ns());
	}
	peer->stage = stage;
	peer->status_due = true;
	wake(peer);
}

static void give_up(struct peer *peer)
{
	double seconds = (double)peer->silent_ms / 1000;

	if (peer->state == PEER_AWAITED) {
		(void)fault_set(
			&peer->fault, FAULT_MISSING,
			"it did not appear within %g s%s; is the harness running there, with "
			"the same addresses, --via and --port?",
			seconds, peer->obstacle.text);
	} else if (peer->state == PEER_PRESENT) {
		(void)fault_set(&peer->fault, FAULT_SILENT, "nothing arrived for %g s", seconds);
	}
	leave(peer, PEER_GONE);
}

/* Silence is counted in ticks, so a pause of this process is not blamed on the peer. */
void peer_tick(struct peer *peer)
{
	bool awaited = peer->state == PEER_AWAITED;

	if (peer->silent_ms >= (awaited ? peer->options->wait_ms : peer->options->timeout_ms)) {
		give_up(peer);
	}
	peer->silent_ms += PEER_TICK_MS;
	peer->status_due = true;
	peer_on_writable(peer);
}

void peer_interrupt(struct peer *peer)
{
	if (peer->state < PEER_LEAVING) {
		fail(peer, peer->state == PEER_PRESENT ? PEER_LEAVING : PEER_GONE,
		     FAULT_INTERRUPTED, "stopped by a signal");
	} else {
		leave(peer, PEER_GONE);
	}
	wake(peer);
}
