/*
 * Membership in the log and the history. A view gets one entry once it is in service, with its
 * causes and the time since their first sign. States that pass at once are not worth a line.
 */
#include "server/membership/members_private.h"

#include "common/chronicle.h"
#include "common/clock.h"

#define LASTING_REASON_MS 300
#define SLOW_VIEW_MS 1000

struct news {
	struct members *members;
	uint64_t first_sign_ms; /* Of the change that is under way, or 0. */
	bool end_is_owed;	/* It has been told as far as it went. */

	struct error view; /* An entry that waits for its duration, or empty. */
	struct timer *view_is_slow;
	uint64_t incarnations[MAX_NODES]; /* As of the last view. */

	struct error reason; /* Why this node does not serve, or empty. */
	struct timer *reason_lasts;
	bool outage_told;
	struct log_limit limit;
};

static void tell_view(struct news *news, uint64_t duration_ms)
{
	chronicle_add(CHANGE_VIEW, duration_ms, "%s", news->view.text);
	news->view.text[0] = '\0';
	timer_stop(news->view_is_slow);
}

static void tell_unfinished_view(void *arg)
{
	struct news *news = arg;

	if (news->view.text[0] != '\0') {
		tell_view(news, CHANGE_NO_DURATION);
		news->end_is_owed = true;
	}
}

/* Silence is noticed only a failure timeout after it has begun. */
static void date_back(struct news *news, struct nodeset gone)
{
	const struct members *members = news->members;

	nodeset_for_each(pnn, gone) {
		uint64_t heard_ms = machine_heard_ms(members->machine, pnn);

		if (!members_reaches(members, pnn) && !machine_has_ended(members->machine, pnn) &&
		    !(machine_status_of(members->machine, pnn)->flags & STATUS_LEAVING) &&
		    heard_ms != 0) {
			news->first_sign_ms = MIN(news->first_sign_ms, heard_ms);
		}
	}
}

static struct nodeset take_restarted(struct news *news, const struct view *view)
{
	struct nodeset restarted = NO_NODES;

	nodeset_for_each(pnn, view->members) {
		uint64_t incarnation = links_incarnation(news->members->settings.links, pnn);

		if (incarnation != 0) {
			nodeset_put(&restarted, pnn, incarnation != news->incarnations[pnn]);
			news->incarnations[pnn] = incarnation;
		}
	}
	return restarted;
}

void news_of_view(struct news *news, const struct view *before, const struct view *view)
{
	struct error causes;

	tell_unfinished_view(news);
	if (news->first_sign_ms == 0) {
		news->first_sign_ms = clock_now_ms();
	}
	date_back(news, nodeset_minus(before->active, view->members));
	causes_describe(news->members, before, view, take_restarted(news, view), &causes);
	error_format(&news->view, "Generation %u: %s, led by node %u; %s", generation_of(view),
		     nodeset_text(view->members).text, epoch_leader(view->epoch), causes.text);
	timer_start(news->view_is_slow, SLOW_VIEW_MS);
}

static void tell_end(struct news *news)
{
	const uint64_t duration_ms = clock_now_ms() - news->first_sign_ms;

	if (news->view.text[0] != '\0' || news->end_is_owed) {
		histogram_add(&news->members->view_changes, duration_ms * 1000000);
	}
	if (news->view.text[0] != '\0') {
		tell_view(news, duration_ms);
	} else if (news->end_is_owed) {
		chronicle_add(CHANGE_VIEW, duration_ms, "Generation %u is in service",
			      generation_of(&news->members->shown));
	}
	news->first_sign_ms = 0;
	news->end_is_owed = false;
}

/* Reasons may come and go for as long as an outage lasts, and must not flood the history. */
static void tell_reason(void *arg)
{
	struct news *news = arg;

	if (!news->outage_told) {
		tell_unfinished_view(news);
		chronicle_add(CHANGE_VIEW, CHANGE_NO_DURATION, "This node does not serve: %s",
			      news->reason.text);
	} else if (log_limit_allows(&news->limit)) {
		log_notice("This node does not serve: %s", news->reason.text);
	}
	news->outage_told = true;
	news->end_is_owed |= news->first_sign_ms != 0;
}

static void note_reason(struct news *news)
{
	struct error reason = { "" };

	if (!members_explain(news->members, news->members->pnn, &reason)) {
		news->outage_told = false;
		timer_stop(news->reason_lasts);
	} else if (strcmp(reason.text, news->reason.text) != 0) {
		timer_start(news->reason_lasts, LASTING_REASON_MS);
	}
	news->reason = reason;
}

void news_update(struct news *news, bool at_rest)
{
	if (at_rest && news->first_sign_ms != 0) {
		tell_end(news);
	} else if (!at_rest && news->first_sign_ms == 0) {
		news->first_sign_ms = clock_now_ms();
	}
	note_reason(news);
}

struct news *news_new(struct members *members)
{
	struct news *news = talloc_zero(members, struct news);

	if (news == NULL) {
		return NULL;
	}
	news->members = members;
	news->view_is_slow = timer_new(news, members->settings.timers, tell_unfinished_view, news);
	news->reason_lasts = timer_new(news, members->settings.timers, tell_reason, news);
	if (news->view_is_slow == NULL || news->reason_lasts == NULL) {
		TALLOC_FREE(news);
	}
	return news;
}
