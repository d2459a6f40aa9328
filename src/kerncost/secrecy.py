"""Keeps the passwords of the store and of a repository from messages, stores and the programs that kerncost starts."""

import os
import re
from collections.abc import Mapping
from typing import Any

HIDDEN = "[password]"
# A URL's user may be a token. One slash may be left of its two, where it was taken for a path.
_URL_LOGIN = re.compile(r"\b((?:https?|ftps?|ssh|git):/+)[^/\s]*@")
# Of :pserver:USER:PASSWORD@HOST:/PATH, all up to the user, and the password.
_CVS_LOGIN = re.compile(r"((?::[^:]+:)?+[^:@/]*):([^/]*)@")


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


def without_logins(text: str) -> str:
    """The text, with no user or password in its URLs."""
    return _URL_LOGIN.sub(r"\1", text)


def public_repo(repo: str) -> str:
    """A CVS root or a URL without its password. CVS then looks in ~/.cvspass."""
    if not _URL_LOGIN.search(repo) and (login := _CVS_LOGIN.match(repo)):
        return f"{login[1]}@{repo[login.end() :]}"
    return without_logins(repo)


def cvs_password_in(root: str) -> str:
    """Empty if it has none."""
    login = _CVS_LOGIN.match(root)
    return login[2] if login else ""


def _repo_of(document: Mapping[str, Any]) -> str:
    return str(document.get("source", {}).get("repo", ""))


def public_plan(document: Mapping[str, Any], text: str) -> tuple[Mapping[str, Any], str]:
    """A plan's document and text, without the password of its repository."""
    if (repo := _repo_of(document)) == public_repo(repo):
        return document, text
    if not _URL_LOGIN.search(repo) and (login := _CVS_LOGIN.match(repo)):
        # By its place, since TOML may spell it with escapes.
        text = re.sub(rf"({re.escape(login[1])}):[^/\n]*@", r"\1@", text)
    return {**document, "source": {**document["source"], "repo": public_repo(repo)}}, without_logins(text)


def with_password_from(other: Mapping[str, Any], document: Mapping[str, Any]) -> Mapping[str, Any]:
    """A plan's document, with the password that another has for the same repository."""
    if (repo := _repo_of(other)) == public_repo(repo) or public_repo(repo) != _repo_of(document):
        return document
    return {**document, "source": {**document["source"], "repo": repo}}
