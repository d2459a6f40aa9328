"""Removes the passwords of the store and of a repository from what kerncost shows, stores or passes on."""

import re
from collections.abc import Mapping
from typing import Any

# What a message shows in place of a password.
HIDDEN_PASSWORD = "[password]"
# A URL's user may be a token. One slash may be left of its two, where it was taken for a path.
_URL_LOGIN = re.compile(r"\b((?:https?|ftps?|ssh|git):/+)[^/\s]*@")
# Matches the start of :pserver:USER:PASSWORD@HOST:/PATH.
_CVS_LOGIN = re.compile(r"(?P<method_and_user>(?::[^:]+:)?+[^:@/]*):(?P<password>[^/]*)@")


def without_password(store: str) -> str:
    """Returns a store's address without its password. It still works with PGPASSWORD or a password file."""
    if "://" not in store:
        return store
    address, _, query = re.sub(r"^([\w+]+://[^:/@]*):[^/]*@", r"\1@", store).partition("?")
    options = [option for option in query.split("&") if option and not option.startswith(("password=", "sslpassword="))]
    return f"{address}?{'&'.join(options)}" if options else address


def without_logins(text: str) -> str:
    """Returns the text with no user or password in its URLs."""
    return _URL_LOGIN.sub(r"\1", text)


def _match_cvs_login(repo: str) -> re.Match[str] | None:
    """Returns the login of a CVS root that has a password. A URL's login looks the same, and gives None."""
    return None if _URL_LOGIN.search(repo) else _CVS_LOGIN.match(repo)


def repo_without_password(repo: str) -> str:
    """Returns a CVS root or a URL without its password. CVS then looks in ~/.cvspass."""
    if login := _match_cvs_login(repo):
        return f"{login['method_and_user']}@{repo[login.end() :]}"
    return without_logins(repo)


def cvs_password_in(root: str) -> str:
    """Returns the password in a CVS root, or "" if it has none."""
    login = _CVS_LOGIN.match(root)
    return login["password"] if login else ""


def _repo_of(document: Mapping[str, Any]) -> str:
    return str(document.get("source", {}).get("repo", ""))


def _with_repo(document: Mapping[str, Any], repo: str) -> Mapping[str, Any]:
    return {**document, "source": {**document["source"], "repo": repo}}


def plan_without_password(document: Mapping[str, Any], text: str) -> tuple[Mapping[str, Any], str]:
    """Returns a plan's document and text without the password of its repository."""
    repo = _repo_of(document)
    if repo == repo_without_password(repo):
        return document, text
    if login := _match_cvs_login(repo):
        # The password is found by its position, since TOML may spell it with escapes.
        text = re.sub(rf"({re.escape(login['method_and_user'])}):[^/\n]*@", r"\1@", text)
    return _with_repo(document, repo_without_password(repo)), without_logins(text)


def with_password_from(other: Mapping[str, Any], document: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns a plan's document with the password that the other document has for the same repository, if any."""
    repo = _repo_of(other)
    has_password = repo != repo_without_password(repo)
    if has_password and repo_without_password(repo) == _repo_of(document):
        return _with_repo(document, repo)
    return document
