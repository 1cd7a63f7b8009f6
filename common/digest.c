#include "common/digest.h"

#include <nettle/sha2.h>

struct digest digest_of_parts(const struct iovec *iov, int count)
{
	struct sha256_ctx state;
	struct digest digest;

	sha256_init(&state);
	for (int i = 0; i < count; i++) {
		if (iov[i].iov_len > 0) {
			sha256_update(&state, iov[i].iov_len, iov[i].iov_base);
		}
	}
	sha256_digest(&state, sizeof(digest), (uint8_t *)&digest);
	return digest;
}
