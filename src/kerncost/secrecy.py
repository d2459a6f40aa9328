"""Keeps the store's password from messages, and from the programs that kerncost starts."""

import os
import re

HIDDEN = "[password]"


def without_password(store: str) -> str:
    """An address that still works with PGPASSWORD or a password file."""
    if "://" not in store:
        return store
    address, _, query = re.sub(r"^([\w+]+://[^:/@]*):[^/]*@", r"\1@", store).partition("?")
    kept = [each for each in query.split("&") if each and not each.startswith(("password=", "sslpassword="))]
    return address + "?" * bool(kept) + "&".join(kept)


def environment_for_others() -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name != "PGPASSWORD"}
    if store := variables.get("KERNCOST_STORE"):
        variables["KERNCOST_STORE"] = without_password(store)
    return variables
