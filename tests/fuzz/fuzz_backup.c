/* Backup files. What is accepted has to survive being written and read again. */
#include "common/backup.h"
#include "common/digest.h"
#include "common/record.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/shapes.h"

enum {
	STEP_AS_IT_IS,
	STEP_SEALED
};

static void check_records(const struct backup *backup)
{
	struct bytes rest = backup->records;
	uint64_t total = 0;

	while (rest.size > 0) {
		uint32_t count;

		backup_next_block(&rest, &count);
		assert(count > 0);
		total += count;
	}
	assert(total == backup->count);
}

static void check_rewriting(TALLOC_CTX *memory, const struct backup *backup)
{
	const char *path = scratch_path(memory, "again");
	struct backup *again = NULL;
	struct error error;

	if (backup_write(path, backup->db_name, backup->db_flags, backup->records, &error) == 0) {
		backup_read(memory, path, &again, &error);
	}
	assert(again != NULL && strcmp(again->db_name, backup->db_name) == 0);
	assert(again->db_flags == backup->db_flags && bytes_equal(again->records, backup->records));
}

void fuzz_one(TALLOC_CTX *memory, struct bytes input)
{
	struct blob *file = blob_new(memory);
	struct error error = { "" };
	struct backup *backup;
	struct digest digest;
	struct step step;
	int ret;

	if (!step_next(memory, &input, &step)) {
		return;
	}
	blob_append(file, step.data);
	if (step.kind == STEP_SEALED) {
		digest = digest_of(step.data);
		blob_append(file, bytes_of(&digest, sizeof(digest)));
	}
	ret = backup_read(memory, scratch_write(memory, "backup", blob_bytes(file)), &backup,
			  &error);
	if (ret != 0) {
		assert(ret == EBADMSG && error.text[0] != '\0');
		return;
	}
	assert(backup->records.size <= blob_bytes(file).size);
	check_records(backup);
	check_rewriting(memory, backup);
}

/* `flags` are those of the header, as a shape. */
static void seed_file(TALLOC_CTX *memory, uint8_t kind, const char *flags, unsigned block_count)
{
	struct blob *file = blob_new(memory);
	uint64_t seed = block_count;

	blob_append(file, shape_make(memory,
				     talloc_asprintf(memory, "3 0 u64 %s %u 0 %u 0 name:64", flags,
						     block_count, 2 * block_count),
				     &seed));
	for (unsigned i = 0; i < block_count; i++) {
		struct bytes block = shape_make(memory, "record record", &seed);
		const uint32_t block_head[] = { 0, 2, block.size, 0 };

		blob_append(file, bytes_of(block_head, sizeof(block_head)));
		blob_append(file, block);
	}
	blob_append(file, shape_make(memory, "'secrets.tdb", &seed));
	seed_step(kind, 0, blob_bytes(file));
	seed_end();
}

void fuzz_seeds(TALLOC_CTX *memory)
{
	for (unsigned block_count = 0; block_count < 3; block_count++) {
		seed_file(memory, STEP_AS_IT_IS, "1 0", block_count);
		seed_file(memory, STEP_SEALED, "0x72654601 0x17972", block_count);
	}
}
