#include "common/nearest.h"

#include <ctype.h>

#include "common/util.h"

#define MAX_LETTERS 63
#define MIN_ABBREVIATION 4

struct letters {
	unsigned count;
	char text[MAX_LETTERS + 1];
};

static struct letters letters_of(const char *word)
{
	struct letters letters = { 0 };

	for (; *word != '\0' && letters.count < MAX_LETTERS; word++) {
		if (strchr(" \t_-", *word) == NULL) {
			letters.text[letters.count++] = (char)tolower((unsigned char)*word);
		}
	}
	return letters;
}

static unsigned distance(const struct letters *a, const struct letters *b)
{
	/* From the first i letters of one to the first j of the other. */
	unsigned cost[MAX_LETTERS + 1][MAX_LETTERS + 1] = { { 0 } };

	for (unsigned i = 0; i <= a->count; i++) {
		for (unsigned j = 0; j <= b->count; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = i + j;
				continue;
			}
			cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					 cost[i - 1][j - 1] + (a->text[i - 1] != b->text[j - 1]));
			if (i > 1 && j > 1 && a->text[i - 1] == b->text[j - 2] &&
			    a->text[i - 2] == b->text[j - 1]) {
				cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
			}
		}
	}
	return cost[a->count][b->count];
}

unsigned nearest_distance(const char *a, const char *b)
{
	const struct letters first = letters_of(a), second = letters_of(b);

	return distance(&first, &second);
}

void nearest_offer(struct nearest *nearest, const char *known)
{
	const struct letters typed = letters_of(nearest->typed), word = letters_of(known);
	unsigned edits = distance(&typed, &word);
	bool alike = edits <= (MAX(typed.count, word.count) + 1) / 3 ||
		     (typed.count >= MIN_ABBREVIATION && strstr(word.text, typed.text) != NULL);

	if (alike && (nearest->word == NULL || edits < nearest->distance)) {
		nearest->word = known;
		nearest->distance = edits;
	}
}
