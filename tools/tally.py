"""Sums JUnit reports into the closing line of `./dev test`. In CI a skipped test fails."""
import argparse
import os
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcomes(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    if not report.exists():
        return counts
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            counts["failed"] += 1
        elif "skipped" in tags:
            counts["failed" if os.environ.get("CI") else "skipped"] += 1
        else:
            counts["passed"] += 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broken", action="append", default=[], metavar="STAGE",
                        help="a stage that exited with an error; its report is STAGE.xml")
    parser.add_argument("reports", nargs="+", type=Path)
    args = parser.parse_args()

    stages = {report.stem: outcomes(report) for report in args.reports}
    total: Counter[str] = sum(stages.values(), Counter())
    for stage in args.broken:
        print(f"failed stage: {stage}")
        if not stages.get(stage, Counter())["failed"]:
            total["failed"] += 1

    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
