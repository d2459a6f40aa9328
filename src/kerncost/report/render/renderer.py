"""What every text format must be able to print."""

from collections.abc import Sequence
from typing import Protocol

from kerncost.report.layout import with_blank_lines
from kerncost.report.model.tables import TableGroup


class Renderer(Protocol):
    """Prints the parts of a result as lines in one format. It must keep a user's names from being read as markup."""

    # True if the text is for pasting elsewhere. It is then short, and includes the warnings.
    is_for_pasting: bool

    def tables(self, group: TableGroup) -> list[str]:
        """Returns the tables with their titles and notes, and then the legend."""

    def paragraph(self, text: str) -> list[str]:
        """Returns running text."""

    def verbatim(self, lines: Sequence[str]) -> list[str]:
        """Returns lines whose blanks must stay as they are, such as a plot."""

    def document(self, blocks: Sequence[Sequence[str]]) -> list[str]:
        """Returns the whole output, from the blocks of lines that the other methods have returned."""
        lines = with_blank_lines(blocks)
        return lines[:-1] if lines and not lines[-1] else lines
