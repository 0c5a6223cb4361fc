#!/usr/bin/env python3
"""run_tests.py BUILD [--unit-only]: runs the unit tests and the command tests, and adds up their results."""

import importlib.util
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

MOST_WORKERS = 6  # more only queue up for the GPU


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("result") in ("skipped", "suppressed"):
        return "skipped"
    return "passed"


def run_suite(command: list[str], report: Path) -> Counter[str]:
    """Runs a command that writes a JUnit report. A crash counts as a failure, whatever the report says."""
    report.unlink(missing_ok=True)
    status = subprocess.run(command, check=False).returncode
    counts = Counter(map(outcome, ElementTree.parse(report).iter("testcase") if report.exists() else []))
    if status != 0 and not counts["failed"]:
        print(f"{' '.join(command)} ended with status {status}", flush=True)
        counts["failed"] = 1
    return counts


def pytest_rounds() -> list[list[str]]:
    """The options of each run of pytest. With cores to spare, all tests but those marked `alone` run side by side."""
    workers = min(len(os.sched_getaffinity(0)) // 2, MOST_WORKERS)
    if workers < 2 or not importlib.util.find_spec("xdist"):
        return [[]]
    return [["-m", "alone"], ["-m", "not alone", "-n", str(workers)]]


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    unit, commands = build / "results" / "unit.xml", build / "results" / "commands.xml"
    unit.parent.mkdir(exist_ok=True)
    counts = run_suite([str(build / "unit_tests"), "--gtest_brief=1", f"--gtest_output=xml:{unit}"], unit)
    if "--unit-only" not in sys.argv:
        if (build / "simulated_tests").exists():  # only a build with CUDA has them
            counts += run_suite([str(build / "simulated_tests"), "--gtest_brief=1", f"--gtest_output=xml:{unit}"], unit)
        pytest = [sys.executable, "-m", "pytest", "-q", "tests/commands", f"--junitxml={commands}"]
        for options in pytest_rounds():
            counts += run_suite([*pytest, *options], commands)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
