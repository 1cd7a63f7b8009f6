/* Finding the known word that someone meant. Letter case, blanks, `_` and `-` do not count. */
#pragma once

/* The letters to add, drop or change, and the neighbours to swap, that turn `a` into `b`. */
unsigned nearest_distance(const char *a, const char *b);

/* Set `typed`, offer each known word, then read `word`. */
struct nearest {
	const char *typed;
	const char *word; /* NULL while none is like enough to be suggested. */
	unsigned distance;
};

/* Of two words that are as near, the first stays. `known` is not copied. */
void nearest_offer(struct nearest *nearest, const char *known);
