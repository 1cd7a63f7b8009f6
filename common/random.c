#include "common/random.h"

#include <stdlib.h>

uint64_t random_id(void)
{
	uint64_t id = 0;

	while (id == 0) {
		arc4random_buf(&id, sizeof(id));
	}
	return id;
}
