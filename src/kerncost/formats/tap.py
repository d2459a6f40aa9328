"""Reads test results in the Test Anything Protocol (TAP) and in the kernel's KTAP."""

import re
from dataclasses import dataclass, field

from kerncost.formats.text import strip_log_decoration

_VERSION = re.compile(r"(?P<indent>[ \t]*)K?TAP version \d+\s*")
_PLAN = re.compile(r"1\.\.(?P<count>\d{1,9})\s*(?:#\s*(?P<comment>.*))?")
_RESULT = re.compile(r"(?P<not>not )?ok\b\s*(?P<name>.*)")
# A # in a test's name is written \#.
_DIRECTIVE = re.compile(r"(?<!\\)#\s*(SKIP|TODO|XFAIL)", re.IGNORECASE)


@dataclass
class TapReport:
    """The results of the outermost tests, which sum up any that are nested in them."""

    planned: int | None = None
    passed: int = 0
    # The result lines of the tests that failed, and of those that were skipped.
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    # The comment on the plan, which says why a plan of no tests has none.
    skip_all: str | None = None
    bail_out: str | None = None

    @property
    def failure(self) -> str | None:
        """The reason why the tests did not pass; None if they did."""
        reported = self.passed + len(self.failed) + len(self.skipped)
        if self.failed:
            return f"{len(self.failed)} of {reported} TAP tests failed: {self.failed[0]}"
        if self.bail_out:
            return self.bail_out
        if self.planned is None:
            return "the TAP output has no plan, so it may be cut short"
        if self.planned != reported:
            return f"the TAP output plans {self.planned} tests, and reports {reported}"
        return None

    @property
    def skip(self) -> str | None:
        """The reason why nothing was tested; None unless all tests were skipped."""
        if self.failed or self.bail_out or self.passed:
            return None
        if self.planned == 0:
            return self.skip_all or "the TAP output plans no tests"
        return self.skipped[0] if self.planned == len(self.skipped) else None

    def add(self, line: str) -> None:
        """Counts one line of output. Lines that are not TAP are ignored."""
        if plan := _PLAN.fullmatch(line):
            self.planned = (self.planned or 0) + int(plan["count"])
            self.skip_all = plan["comment"]
        elif result := _RESULT.fullmatch(line):
            directive = _DIRECTIVE.search(result["name"])
            if directive and directive[1].upper() == "SKIP":
                self.skipped.append(line)
            elif result["not"] and not directive:
                self.failed.append(line)
            else:
                self.passed += 1
        elif line.startswith("Bail out!"):
            self.bail_out = line


def read_tap(output: str) -> TapReport | None:
    """Returns the results in a program's output, or None unless a version line declares TAP."""
    report = None
    indent = ""
    for line in strip_log_decoration(output).split("\n"):
        if report:
            if line.startswith(indent):
                report.add(line.removeprefix(indent).rstrip())
        elif version := _VERSION.fullmatch(line):
            report = TapReport()
            indent = version["indent"]
    return report
