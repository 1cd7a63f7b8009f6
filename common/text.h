/* Reading the text that people write: files, lines and numbers. */
#pragma once

#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <talloc.h>

#include "common/error.h"
#include "common/util.h"

#define TEXT_MAX_SIZE MIB

struct text_buffer {
	size_t size;
	char data[TEXT_MAX_SIZE + 1];
};

/* Both refuse more than 1 MiB and NUL bytes, and drop a UTF-8 byte-order mark. */
int text_read_file(TALLOC_CTX *mem_ctx, const char *path, char **text, struct error *error);

/* The output of a command, or EIO if that fails. It is split at blanks; no shell sees it. */
int text_read_command(TALLOC_CTX *mem_ctx, const char *command, char **text, struct error *error);

/* Likewise, with standard error as well. With EIO, both still give the text. */
int text_run(TALLOC_CTX *mem_ctx, const char *const *argv, char **text, struct error *error);

/* The file as other programs see it: with its byte-order mark and its CRs. */
int text_read_verbatim(TALLOC_CTX *mem_ctx, const char *path, char **text, struct error *error);
bool text_has_mark(const char *text);

/* The steps of the first two, for callers that cannot block. Reading gives 0 at the end, or EAGAIN.
 */
int text_spawn(const char *command, const posix_spawnattr_t *attributes, pid_t *pid, int *output,
	       struct error *error);
int text_read_more(int fd, const char *name, struct text_buffer *buffer, struct error *error);
int text_finish(TALLOC_CTX *mem_ctx, const char *name, struct text_buffer *buffer, char **text,
		struct error *error);

/* Splits at blanks, in place. Returns a NULL-terminated array, or NULL without memory. */
char **text_split_words(TALLOC_CTX *mem_ctx, char *text);

/* Cuts the next line off `*rest` and trims it. Returns NULL at the end. */
char *text_next_line(char **rest);

/* Removes the white space around `text`, in place. */
char *text_trim(char *text);

/* Ends `text` at the first # or ;, and trims it. For values that can hold neither. */
char *text_cut_comment(char *text);

/* A whole, non-negative number with an optional C prefix (0x, 0), at most `max`. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

/* The same in decimal only, so that leading zeros do no harm. */
bool text_to_decimal(const char *text, uint32_t max, uint32_t *number);

/* The length of the printable UTF-8 character at `text`, or 0. */
size_t text_printable_length(const char *text);

/*
 * Replaces control characters and all that is not UTF-8, so that foreign text cannot forge a line,
 * steer a terminal or spoil JSON.
 */
void text_make_printable(char *text);

/* For between double quotes: all but plain ASCII becomes a backslash and two hex digits. */
void text_print_escaped(FILE *out, struct bytes bytes);
