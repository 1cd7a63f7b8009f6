#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/wire.h"
#include "tests/support/shapes.h"

#define SEEDS_OPTION "--seeds="
#define STEP_HEAD_SIZE 2

static const uint8_t separator[] = { 0xFE, 0xED, 0xFA, 0xCE };

static char scratch[PATH_MAX];

static struct {
	const char *directory;
	unsigned count;
	FILE *file;
	uint64_t random;
} seeds;

bool step_next(TALLOC_CTX *memory, struct bytes *input, struct step *step)
{
	const uint8_t *end = memmem(input->data, input->size, separator, sizeof(separator));
	struct reader in = reader_of(*input), own;

	if (input->size == 0) {
		return false;
	}
	own = reader_of(read_bytes(&in, end != NULL ? (size_t)(end - input->data) : input->size));
	read_bytes(&in, sizeof(separator));
	*input = in.rest;
	read_into(&own, &step->kind, 1);
	read_into(&own, &step->detail, 1);
	step->data = bytes_of(talloc_memdup(memory, own.rest.data, own.rest.size), own.rest.size);
	return true;
}

void seed_step(uint8_t kind, uint8_t detail, struct bytes data)
{
	char path[PATH_MAX];

	if (seeds.file == NULL) {
		snprintf(path, sizeof(path), "%s/seed-%u", seeds.directory, seeds.count++);
		seeds.file = fopen(path, "we");
		assert(seeds.file != NULL);
	} else {
		fwrite(separator, sizeof(separator), 1, seeds.file);
	}
	fputc(kind, seeds.file);
	fputc(detail, seeds.file);
	if (data.size > 0) {
		fwrite(data.data, data.size, 1, seeds.file);
	}
}

void seed_shape(uint8_t kind, uint8_t detail, const char *shape)
{
	struct bytes data = shape_make(NULL, shape, &seeds.random);

	seed_step(kind, detail, data);
	talloc_free((void *)data.data);
}

void seed_end(void)
{
	fclose(seeds.file);
	seeds.file = NULL;
}

const char *scratch_path(TALLOC_CTX *memory, const char *name)
{
	char *path = talloc_asprintf(memory, "%s/%s", scratch, name);

	for (char *slash = path + strlen(scratch); (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	return path;
}

const char *scratch_write(TALLOC_CTX *memory, const char *name, struct bytes content)
{
	const char *path = scratch_path(memory, name);
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	ssize_t written = write(fd, content.data, content.size);

	assert(written == (ssize_t)content.size);
	close(fd);
	return path;
}

static int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

void scratch_remove(const char *name)
{
	const char *path = scratch_path(NULL, name);

	nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	talloc_free((void *)path);
}

static void remove_scratch(void)
{
	scratch_remove("");
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* With --seeds=DIRECTORY, which libFuzzer passes over, the seeds are written there first. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *temporary = getenv("TMPDIR");

	snprintf(scratch, sizeof(scratch), "%s/fuzz.XXXXXX",
		 temporary != NULL ? temporary : "/tmp");
	if (mkdtemp(scratch) == NULL || atexit(remove_scratch) != 0) {
		perror(scratch);
		exit(1);
	}
	for (int i = 1; i < *argc; i++) {
		if (strncmp((*argv)[i], SEEDS_OPTION, strlen(SEEDS_OPTION)) == 0) {
			TALLOC_CTX *memory = talloc_new(NULL);

			seeds.directory = (*argv)[i] + strlen(SEEDS_OPTION);
			fuzz_seeds(memory);
			talloc_free(memory);
		}
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	TALLOC_CTX *memory = talloc_new(NULL);

	fuzz_one(memory, bytes_of(data, size));
	talloc_free(memory);
	return 0;
}

/*
 * A whole daemon takes few inputs a second, so each should count. The formats consist of u32s, and
 * every other mutation puts a number near a limit into one.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	static const uint32_t limits[] = { 0, 1, 4, 8, 256, 1 << 16, 1 << 24, 1U << 31 };
	uint64_t dice = (uint64_t)seed << 32;
	size_t start = 0, place = shape_random(&dice, size + 1);
	uint32_t value = limits[shape_random(&dice, ARRAY_SIZE(limits))];

	for (size_t i = sizeof(separator); i <= place; i++) {
		if (memcmp(data + i - sizeof(separator), separator, sizeof(separator)) == 0) {
			start = i;
		}
	}
	start += STEP_HEAD_SIZE;
	if (shape_random(&dice, 2) == 0 || place < start || place + sizeof(value) > size) {
		return LLVMFuzzerMutate(data, size, max_size);
	}
	value += shape_random(&dice, 3) - 1;
	memcpy(data + place - (place - start) % sizeof(value), &value, sizeof(value));
	return size;
}
