"""Where a store is: an SQLite file, or a PostgreSQL database."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from kerncost.errors import StoreError
from kerncost.secrecy import HIDDEN, without_password

Location = str | os.PathLike[str] | None

_SERVER = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_PASSWORDS = re.compile(r"^\w+://[^:/@]*:([^@/]*)@|[?&](?:ssl)?password=([^&]*)")
_IN_ADDRESS = re.compile(r"(?<=://)([^\s:/@]*):[^\s/@]+@")
# A shorter one would match all over a log.
_SHORTEST_TO_HIDE = 4


@dataclass(frozen=True)
class PostgresAddress:
    """The address is libpq's, so its parameters, variables and password file apply."""

    url: str = field(repr=False)

    def __str__(self) -> str:
        return without_password(self.url)

    @property
    def passwords(self) -> list[str]:
        """In each spelling, longest first."""
        given = [unquote("".join(each)) for each in _PASSWORDS.findall(self.url)] + [os.environ.get("PGPASSWORD", "")]
        spellings = {*given, *(quote(each, safe="") for each in given), *map("".join, _PASSWORDS.findall(self.url))}
        return sorted(filter(None, spellings), key=len, reverse=True)

    def hide(self, text: str) -> str:
        for password in (each for each in self.passwords if len(each) >= _SHORTEST_TO_HIDE):
            text = text.replace(password, HIDDEN)
        return _IN_ADDRESS.sub(rf"\1:{HIDDEN}@", text)

    def is_given_away_by(self, text: str) -> bool:
        """Only where it stands as a password, since it may also be a word such as a user's name."""
        forms = (rf""":{each}@|(?i:password)\W{{1,4}}{each}(?!\w)""" for each in map(re.escape, self.passwords))
        return any(re.search(form, text) for form in forms)


def is_address(name: str) -> bool:
    return bool(_SERVER.match(name))


def locate(location: Location) -> Path | PostgresAddress:
    name = os.fspath(location or os.environ.get("KERNCOST_STORE") or "")
    if not name:
        data_folder = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
        return Path(data_folder, "kerncost", "store.sqlite")
    if scheme := _SERVER.match(name):
        rest = name[scheme.end() :]
        # libpq would take a part of such a password for the host, and name it in its error.
        if "@" in re.sub(r"^[^@/]*@", "", rest).partition("?")[0]:
            raise StoreError("in the store's address, write a password's @ as %40, and its / as %2F")
        return PostgresAddress(f"postgresql://{rest}")
    name = name.removeprefix("sqlite:///")
    # The rest may hold a password.
    if kind := re.match(r"([\w+]*)://|(postgres(?:ql)?):/", name):
        raise StoreError(f"a store is an SQLite file or postgresql://USER@HOST/NAME, not {kind[0]}…")
    return Path(os.path.expanduser(name)).resolve()
