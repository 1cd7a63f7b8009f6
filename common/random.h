/* Unguessable numbers from the kernel. */
#pragma once

#include <stdint.h>

/* Never 0, which can therefore mean "none". */
uint64_t random_id(void);
