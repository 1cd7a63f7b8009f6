/* Every codec with the shape of its format, for the property tests and the fuzzers. */
#pragma once

#include "common/blob.h"
#include "tests/support/shapes.h"

struct codec {
	const char *name;

	/* Decodes `in` and, unless that fails, encodes the result. Temporaries go under `out`. */
	int (*recode)(struct bytes in, struct blob *out);

	/* Of what comes out of that unchanged. */
	const char *shape;
};

extern const struct codec codecs[];
extern const size_t codec_count;

/* Whether `in` takes bounded memory, and is refused or gives what comes back unchanged. */
bool codec_is_stable(const struct codec *codec, struct bytes in);
