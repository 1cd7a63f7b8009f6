"""Each target takes its seeds, and then a fixed number of inputs from a fixed random seed."""
import re

import pytest

from tools import fuzz

# The inputs, and functions that they have to reach: a target that stops at the door finds nothing.
PLANS = {
    "backup": (3000, "backup_next_block backup_write"),
    "client": (300, "database_detach on_mem_dump record_read tunables_set"),
    "codecs": (20000, "terms_encode tickle_list_bytes event_reply_encode"),
    "config": (500, "config_describe node_list_decode settings_find take_key"),
    "events": (150, "event_reply_encode"),
    "ibwrapper": (2000, "ibw_refusal_decode ibw_send"),
    "link": (400, "gather on_call_greeted on_joined on_probe session_resume tunnel_receive"),
    "peer": (100, "notice_decode session_resume"),
}


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_target_finds_nothing(target, tmp_path):
    runs, functions = PLANS[target]
    clean = fuzz.fuzz(fuzz.program(target, fuzz.QUICK), tmp_path, "-seed=1", f"-runs={runs}",
                      "-print_coverage=1")
    log = (tmp_path / "log").read_text(errors="replace")
    assert clean, log[:log.find("COVERAGE:")][-6000:]
    assert set(functions.split()) <= set(re.findall(r"^COVERED_FUNC: .* (\w+) \S+$", log, re.M))
