#include "tests/support/unit.h"

#include "common/nearest.h"
#include "common/util.h"

static void each_slip_counts_once(UNUSED void **state)
{
	char endless[4096] = "";

	assert_int_equal(nearest_distance("Cluster_Lock", "cluster lock"), 0);
	assert_int_equal(nearest_distance("processexists", "process-exists"), 0);
	assert_int_equal(nearest_distance("staus", "status"), 1);
	assert_int_equal(nearest_distance("statuss", "status"), 1);
	assert_int_equal(nearest_distance("stetus", "status"), 1);
	assert_int_equal(nearest_distance("stauts", "status"), 1);
	assert_int_equal(nearest_distance("kitten", "sitting"), 3);
	assert_int_equal(nearest_distance("", "ban"), 3);
	memset(endless, 'x', sizeof(endless) - 1);
	assert_true(nearest_distance(endless, "ban") > 50);
}

static const char *suggestion(const char *typed)
{
	static const char *const words[] = { "stats", "status", "ip", "ipreallocate", "stop" };
	struct nearest nearest = { .typed = typed };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		nearest_offer(&nearest, words[i]);
	}
	return nearest.word;
}

static void only_a_likely_word_is_suggested(UNUSED void **state)
{
	assert_string_equal(suggestion("sttaus"), "status");
	assert_string_equal(suggestion("ips"), "ip");
	assert_string_equal(suggestion("realloc"), "ipreallocate");
	assert_null(suggestion("frobnicate"));
	assert_null(suggestion(""));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(each_slip_counts_once),
		unit_case(only_a_likely_word_is_suggested),
	};

	return unit_main(argc, argv, tests);
}
