/* What can go wrong between two hosts. */
#pragma once

#include "common/error.h"

/* The numbers travel between harnesses, and the names appear in reports. Add at the end. */
enum fault_kind {
	FAULT_NONE,
	FAULT_MISSING,
	FAULT_CLOSED,
	FAULT_SILENT,
	FAULT_LOST,
	FAULT_DUPLICATED,
	FAULT_REORDERED,
	FAULT_DAMAGED,
	FAULT_PROTOCOL,
	FAULT_INTERRUPTED,
	FAULT_KINDS,
};

struct fault {
	enum fault_kind kind;
	struct error detail;
};

/* Fills in `fault` and yields false: `return fault_set(...)`. */
#define fault_set(fault, what, ...) \
	((fault)->kind = (what), error_format(&(fault)->detail, __VA_ARGS__), false)
