"""Where a store is: an SQLite file, or a PostgreSQL database."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from kerncost.errors import StoreError
from kerncost.secrecy import HIDDEN_PASSWORD, without_password

# A store as a user names it: a path or an address; or None for $KERNCOST_STORE, and without that the default file.
Location = str | os.PathLike[str] | None

_POSTGRES_SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"^\w+://[^:/@]*:([^@/]*)@|[?&](?:ssl)?password=([^&]*)")
_LOGIN_WITH_PASSWORD = re.compile(r"(?<=://)([^\s:/@]*):[^\s/@]+@")
# A shorter password would match all over a log.
_SHORTEST_TO_HIDE = 4


@dataclass(frozen=True)
class PostgresAddress:
    """The address of a PostgreSQL store, which prints without its password.

    It is in libpq's form, so libpq's parameters, variables and password file apply.
    """

    url: str = field(repr=False)

    def __str__(self) -> str:
        return without_password(self.url)

    @property
    def passwords(self) -> list[str]:
        """The passwords in the address and in $PGPASSWORD, both plain and percent-encoded, the longest first."""
        as_written = ["".join(groups) for groups in _PASSWORD_IN_URL.findall(self.url)]
        plain = [*map(unquote, as_written), os.environ.get("PGPASSWORD", "")]
        encoded = [quote(password, safe="") for password in plain]
        return sorted({*as_written, *plain, *encoded} - {""}, key=len, reverse=True)

    def hide_password(self, text: str) -> str:
        """Returns a text without this store's passwords, and without that of any address in it."""
        for password in self.passwords:
            if len(password) >= _SHORTEST_TO_HIDE:
                text = text.replace(password, HIDDEN_PASSWORD)
        return _LOGIN_WITH_PASSWORD.sub(rf"\1:{HIDDEN_PASSWORD}@", text)

    def is_given_away_by(self, text: str) -> bool:
        """True if a text has the password where a password stands. Elsewhere it may be a word, such as a name."""
        return any(
            re.search(rf":{password}@|(?i:password)\W{{1,4}}{password}(?!\w)", text)
            for password in map(re.escape, self.passwords)
        )


def is_postgres_address(name: str) -> bool:
    """True if a store's name is the address of a PostgreSQL server, and not a path."""
    return bool(_POSTGRES_SCHEME.match(name))


def locate(location: Location) -> Path | PostgresAddress:
    """Returns the file or the server that a location stands for, without opening it."""
    name = os.fspath(location or os.environ.get("KERNCOST_STORE") or "")
    if not name:
        data_folder = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
        return Path(data_folder, "kerncost", "store.sqlite")
    if scheme := _POSTGRES_SCHEME.match(name):
        rest = name[scheme.end() :]
        # libpq would take a part of such a password for the host, and name it in its error.
        if "@" in re.sub(r"^[^@/]*@", "", rest).partition("?")[0]:
            raise StoreError("in the store's address, write a password's @ as %40, and its / as %2F")
        return PostgresAddress(f"postgresql://{rest}")
    name = name.removeprefix("sqlite:///")
    # The message quotes only the scheme, since the rest may hold a password.
    if scheme := re.match(r"([\w+]*)://|(postgres(?:ql)?):/", name):
        raise StoreError(f"a store is an SQLite file or postgresql://USER@HOST/NAME, not {scheme[0]}…")
    return Path(os.path.expanduser(name)).resolve()
