/*
 * The view change of server/membership/, under either arbiter. From a committed view of all nodes,
 * any node proposes any group at any moment, which covers every partition and choice of leader.
 *
 * P1  Whoever runs clients is a member of the latest committed view, so two groups never serve.
 * P2  A view takes its data only from nodes that have the latest.
 * P3  Clients that a view has gone on without never run again.
 *
 * Abstracted away:
 * - Time. A grant stands until somebody waits it out, and is renewed whenever the rules allow, so
 *   leases last as long as they possibly can. That the waits are long enough is taken on trust.
 * - Messages. A report stays readable for ever and may be acted on late or never.
 * - Disks. A step and its write are one, as a status shows only what is on disk. A member has
 *   caught up when it stamps a view. Checking the lock and writing the note are one step too.
 * - Epochs are numbered in the order of proposal, and never reused.
 * - The electorate is fixed. There is no founding, lending, forcing, stopping or guard's word, and
 *   a group without a current node always waits.
 *
 * Parameters: NODES (up to 4), PROPOSALS, CRASHES (with or without the disk), LOCK (0 or 1),
 * and TAKES, the number of times that the lock changes hands.
 */
#define FIRST 1
#define LAST (FIRST + PROPOSALS)
#define NOBODY NODES
#define ALL ((1 << NODES) - 1)

#define ONLY(n) (1 << (n))
#define HAS(set, n) (((set) >> (n)) & 1)
#define WITHIN(set, other) (((set) & ~(other)) == 0)
#define COUNT(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2) + HAS(set, 3))
#define ELECTS(group, voters, tie_breaker) \
	(2 * COUNT((group) & (voters)) + HAS(group, tie_breaker) > COUNT(voters))
#define EACH(n) for (n : 0 .. NODES - 1)

typedef View {
	byte leader, members, current, survivors;
	bool ready, committed;
	byte promises, acceptances;
	/* What the promises have shown: the base, who has stamped it, has a vote, has clients. */
	byte base, stamped, voting, tenants
}

typedef Node {
	byte promised, accepted, stamp;	/* On disk. The stamp is 0 until a view admits it. */
	bool following;			/* It still follows the proposal that it has promised. */
	bool joined;			/* This incarnation has accepted a view. */
	byte grantors;			/* Whose grants to it stand. */

	bool held, reigning;		/* What it believes of the lock. */
	byte note;			/* As it has read or written it. */
	byte predecessors;		/* Who has not had the lock since it took it. */
	byte lessees;			/* Who has a lease that rests on its check of the lock. */
	byte backing;			/* The view whose members' grants bound those leases, */
	bool orphaned			/* unless its restart has voided the grants. */
}

View views[LAST + 1];
Node nodes[NODES];
byte proposed = FIRST, crashes, takes;
byte tenants = ALL;
byte holder = NOBODY, note = FIRST;

/* Known only to the checks. */
byte latest = FIRST;	/* The highest committed view. */
byte has_data = ALL;
byte doomed;		/* Tenants that a view has gone on without. */

hidden byte i, j, leased, p1_holds, p2_holds, p3_holds;

#define ACCEPTED(n) views[nodes[n].accepted]
#define KNOWS_COMMITTED(n) (nodes[n].joined && nodes[n].stamp == nodes[n].accepted)
#define FOLLOWS(n, e) (nodes[n].following && nodes[n].promised == e)
#define BACKED(n, e) ELECTS(nodes[n].grantors | ONLY(n), views[e].members, n)

/* lease.c: may_grant() */
#define MAY_GRANT(g, n) \
	(nodes[g].joined && nodes[n].joined && HAS(ACCEPTED(g).members, n) && \
	 (!nodes[g].following || HAS(views[nodes[g].promised].members, n)) && \
	 (HAS(ACCEPTED(g).survivors, n) || nodes[n].accepted >= nodes[g].accepted))

inline end_lock_leases(n) {
	nodes[n].lessees = 0;
	nodes[n].backing = 0;
	nodes[n].orphaned = false
}

inline renew_leases() {
	leased = 0;
	EACH(i) {
		EACH(j) {
			if
			:: i != j && MAY_GRANT(j, i) && (LOCK || nodes[j].stamp != 0) ->
				nodes[i].grantors = nodes[i].grantors | ONLY(j)
			:: else
			fi
		}
#if LOCK
		if
		:: holder == i && nodes[i].reigning && BACKED(i, nodes[i].stamp) ->
			nodes[i].backing = nodes[i].stamp;
			nodes[i].orphaned = false
		:: else
		fi;
		if
		:: !nodes[i].orphaned && !BACKED(i, nodes[i].backing) -> end_lock_leases(i)
		:: else
		fi;
		EACH(j) {
			if
			:: nodes[i].reigning && nodes[i].backing != 0 && !nodes[i].orphaned &&
			   (i == j || MAY_GRANT(i, j) && ACCEPTED(j).leader == i) ->
				nodes[i].lessees = nodes[i].lessees | ONLY(j)
			:: else
			fi
		}
		leased = leased | nodes[i].lessees
#else
		leased = leased | ELECTS(nodes[i].grantors | ONLY(i), ALL, 0) << i
#endif
	}
}

/* Ends every step: clients are let in wherever they may be, and whoever serves is checked. */
inline settle() {
	renew_leases();
	EACH(i) {
		if
		:: HAS(leased, i) && KNOWS_COMMITTED(i) && nodes[i].promised == nodes[i].stamp ->
			tenants = tenants | ONLY(i)
		:: else
		fi
	}
	p1_holds = WITHIN(tenants & leased, views[latest].members);
	assert(p1_holds);
	p3_holds = (tenants & leased & doomed) == 0;
	assert(p3_holds)
}

inline exclude_clients(n) {
	tenants = tenants & ~ONLY(n);
	doomed = doomed & ~ONLY(n)
}

/* lease.c: lease_committed(). Such a grant outlasts every lease that rests on an earlier view. */
#define VOUCHED_AT_COMMIT(g, n) \
	(LOCK && KNOWS_COMMITTED(g) && (HAS(ACCEPTED(g).survivors, n) || ACCEPTED(g).leader == n))

inline wait_out_grants(n, group) {
	EACH(i) {
		if
		:: !HAS(group, i) ->
			nodes[i].grantors = nodes[i].grantors & ~ONLY(n);
			nodes[n].lessees = nodes[n].lessees & ~ONLY(i);
			EACH(j) {
				if
				:: VOUCHED_AT_COMMIT(n, i) && nodes[j].backing < nodes[n].stamp ->
					end_lock_leases(j)
				:: else
				fi
			}
		:: else
		fi
	}
}

/* follower.c: promise(), up to the status that shows the node clear. */
inline promise(n, e) {
	nodes[n].promised = e;
	nodes[n].following = true;
	wait_out_grants(n, views[e].members);
	if
	:: !LOCK && nodes[n].accepted > views[e].base ->
		views[e].base = nodes[n].accepted;
		views[e].stamped = 0
	:: else
	fi;
	views[e].promises = views[e].promises | ONLY(n);
	views[e].stamped = views[e].stamped | (nodes[n].stamp == views[e].base) << n;
	views[e].voting = views[e].voting | (nodes[n].stamp != 0) << n;
	views[e].tenants = views[e].tenants | tenants & ONLY(n)
}

/* plan.c: plan_survey() */
#define BASE(e) views[views[e].base]
#define CURRENT(e) (views[e].voting & (BASE(e).current | views[e].stamped))
#define ELECTED(e) (LOCK || ELECTS(views[e].voting, ALL, 0))
#define MAY_FORM(e) ((ELECTED(e) || views[e].members == ALL) && CURRENT(e) != 0)

/* locking.c: locking_wait_is_over(), short of waiting. */
#define NEED_NOT_WAIT(n, e) \
	(nodes[n].reigning || views[e].members == ALL || \
	 nodes[n].joined && nodes[n].stamp == views[e].base && \
	 (HAS(views[e].members, BASE(e).leader) || \
	  COUNT(BASE(e).members & ~views[e].members) == 1 && COUNT(BASE(e).members) > 2))

/* leader.c: gather_promises() */
inline plan(n, e) {
#if LOCK
	wait_out_grants(n, views[e].members);
	EACH(i) {
		if
		:: !NEED_NOT_WAIT(n, e) && HAS(nodes[n].predecessors, i) -> end_lock_leases(i)
		:: else
		fi
	}
#endif
	views[e].current = CURRENT(e);
	views[e].survivors = (ELECTED(e) ->
		views[e].tenants & BASE(e).members & (BASE(e).survivors | views[e].stamped) : 0);
	views[e].ready = true;
	views[e].base = 0;
	views[e].stamped = 0;
	views[e].voting = 0;
	views[e].tenants = 0
}

/* follower.c: accept_view() */
inline accept_view(n, e) {
	if
	:: !HAS(views[e].survivors, n) -> exclude_clients(n)
	:: else
	fi;
	nodes[n].accepted = e;
	nodes[n].joined = true;
	views[e].acceptances = views[e].acceptances | ONLY(n)
}

/* follower.c: follower_commit() */
inline stamp_view(n, e) {
	nodes[n].stamp = e;
	has_data = has_data | (e == latest) << n
}

/* Every copy of the latest data is lost, and all nodes are there to see it. */
#define STARTS_OVER(e) (has_data == 0 && views[e].members == ALL)

/* From here on, the view's members alone get the writes. */
inline take_effect(e) {
	if
	:: e > latest || STARTS_OVER(e) ->
		/* A node may have lost its disk since it accepted the view. */
		j = 0;
		EACH(i) {
			j = j | (HAS(views[e].current, i) && nodes[i].stamp != 0) << i
		}
		p2_holds = WITHIN(j, has_data) || STARTS_OVER(e);
		assert(p2_holds);
		has_data = j;
		doomed = doomed | tenants & ~views[e].survivors;
		latest = e
	:: else
	fi
}

inline forget_lock(n) {
	holder = (holder == n -> NOBODY : holder);
	nodes[n].held = false;
	nodes[n].reigning = false;
	nodes[n].note = 0;
	nodes[n].predecessors = 0;
	nodes[n].following = nodes[n].following && views[nodes[n].promised].leader != n
}

/* The grants that it has made stand, and it waits them out like any others. */
inline restart(n) {
	crashes++;
	forget_lock(n);
	exclude_clients(n);
	nodes[n].following = false;
	nodes[n].joined = false;
	nodes[n].grantors = 0;
	nodes[n].orphaned = nodes[n].backing != 0;
	EACH(i) {
		nodes[i].lessees = nodes[i].lessees & ~ONLY(n)
	}
}

inline lose_disk(n) {
	nodes[n].promised = 0;
	nodes[n].accepted = 0;
	nodes[n].stamp = 0;
	has_data = has_data & ~ONLY(n)
}

/* The part of node n in view e. */
proctype member(byte n, e) {
end:	do
	:: d_step {
		HAS(views[e].members & ~views[e].promises, n) && nodes[n].promised < e &&
		!nodes[n].held ->
		promise(n, e);
		settle()
	}
	:: d_step {
		views[e].leader == n && FOLLOWS(n, e) && !views[e].ready &&
		views[e].promises == views[e].members && MAY_FORM(e) ->
		plan(n, e);
		settle()
	}
	:: d_step {
		views[e].ready && FOLLOWS(n, e) && nodes[n].accepted != e ->
		accept_view(n, e);
		settle()
	}
	:: d_step {
		views[e].leader == n && FOLLOWS(n, e) && !views[e].committed &&
		views[e].acceptances == views[e].members && (!LOCK || holder == n) ->
#if LOCK
		note = e;
		nodes[n].note = e;
		nodes[n].reigning = true;
#endif
		views[e].committed = true;
		take_effect(e);
		stamp_view(n, e);
		settle()
	}
	:: d_step {
		views[e].committed && nodes[n].joined && nodes[n].accepted == e &&
		nodes[n].stamp != e ->
		stamp_view(n, e);
		settle()
	}
	od
}

proctype node(byte n) {
	byte group;
end:	do
	:: atomic {
		proposed < LAST && (!LOCK || nodes[n].held) ->
		select(group : 1 .. ALL);
		d_step {
			if
			:: HAS(group, n) && (LOCK || ELECTS(group, ALL, 0)) ->
				proposed++;
				views[proposed].leader = n;
				views[proposed].members = group;
				views[proposed].base = nodes[n].note;
				promise(n, proposed);
				settle()
			:: else
			fi;
			group = 0
		}
	}
	:: d_step {
		nodes[n].following && nodes[n].accepted != nodes[n].promised ->
		nodes[n].following = false;
		settle()
	}
	:: d_step { crashes < CRASHES -> restart(n); settle() }
	:: d_step { crashes < CRASHES -> restart(n); lose_disk(n); settle() }
#if LOCK
	/* The storage may have freed the lock without a word to its holder. */
	:: d_step {
		!nodes[n].held && takes < TAKES ->
		takes++;
		holder = n;
		nodes[n].held = true;
		nodes[n].note = note;
		nodes[n].predecessors = ALL;
		EACH(i) {
			nodes[i].predecessors = nodes[i].predecessors & ~((i != n) << n)
		}
		settle()
	}
	:: d_step { nodes[n].held -> forget_lock(n); settle() }
#endif
	od
}

init {
	byte n, e;
	atomic {
		views[FIRST].members = ALL;
		views[FIRST].current = ALL;
		EACH(n) {
			nodes[n].promised = FIRST;
			nodes[n].accepted = FIRST;
			nodes[n].stamp = FIRST;
			nodes[n].joined = true;
			run node(n);
			for (e : FIRST + 1 .. LAST) {
				run member(n, e)
			}
		}
#if LOCK
		holder = 0;
		nodes[0].held = true;
		nodes[0].reigning = true;
		nodes[0].note = FIRST;
#endif
		d_step { skip; settle() }
	}
}
