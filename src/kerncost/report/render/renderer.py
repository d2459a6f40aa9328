"""What every text format must be able to print."""

from collections.abc import Sequence
from typing import Protocol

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
