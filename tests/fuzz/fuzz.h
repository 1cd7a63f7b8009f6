/*
 * What the fuzz targets share. An input is a series of steps between separators, so that a
 * mutation may change the size of one without disturbing the others.
 */
#pragma once

#include <assert.h>
#include <talloc.h>

#include "common/util.h"

/* Each target defines these two. `memory` is freed after each call. */
void fuzz_one(TALLOC_CTX *memory, struct bytes input);
void fuzz_seeds(TALLOC_CTX *memory);

struct step {
	uint8_t kind;
	uint8_t detail;
	struct bytes data; /* In memory of its own, so that reading past it shows. */
};

bool step_next(TALLOC_CTX *memory, struct bytes *input, struct step *step);

/* A seed is the steps since the last one. */
void seed_step(uint8_t kind, uint8_t detail, struct bytes data);
void seed_shape(uint8_t kind, uint8_t detail, const char *shape);
void seed_end(void);

/* Files in a directory that lasts as long as the process. Directories are made as needed. */
const char *scratch_path(TALLOC_CTX *memory, const char *name);
const char *scratch_write(TALLOC_CTX *memory, const char *name, struct bytes content);
void scratch_remove(const char *name);

static inline struct bytes bytes_of_text(const char *text)
{
	return bytes_of(text, strlen(text));
}
