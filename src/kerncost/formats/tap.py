"""The Test Anything Protocol, and the kernel's KTAP: what a test's output says of its result."""

import re
from dataclasses import dataclass, field

from kerncost.formats.readers.reading import as_logged

_VERSION = re.compile(r"(?P<indent>[ \t]*)K?TAP version \d+\s*")
_PLAN = re.compile(r"1\.\.(?P<count>\d{1,9})\s*(?:#\s*(?P<comment>.*))?")
_RESULT = re.compile(r"(?P<not>not )?ok\b\s*(?P<name>.*)")
# A # in a test's name is written \#.
_DIRECTIVE = re.compile(r"(?<!\\)#\s*(SKIP|TODO|XFAIL)", re.IGNORECASE)


@dataclass
class TapReport:
    """The tests of the outermost level, which sum up any that are nested in them."""

    planned: int | None = None
    passed: int = 0
    # The lines that say so.
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    skip_all: str | None = None
    bail_out: str | None = None

    @property
    def failure(self) -> str | None:
        """Why the tests did not pass, if they did not."""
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
        """Why nothing was tested, if all tests were skipped."""
        if self.failed or self.bail_out or self.passed:
            return None
        if self.planned == 0:
            return self.skip_all or "the TAP output plans no tests"
        return self.skipped[0] if self.planned == len(self.skipped) else None

    def add(self, line: str) -> None:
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
    """None unless the output declares TAP with a version line."""
    report, indent = None, ""
    for line in as_logged(output).split("\n"):
        if report:
            if line.startswith(indent):
                report.add(line.removeprefix(indent).rstrip())
        elif version := _VERSION.fullmatch(line):
            report, indent = TapReport(), version["indent"]
    return report
