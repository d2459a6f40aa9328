"""Reads and checks an HTML report without a browser."""

from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urldefrag

from support import invented

from kerncost.store.store import Store

# It tries to end every kind of element and attribute, and to leave the folder.
HOSTILE = "../../x</script></pre></title><img src=x onerror=alert(1)>\"'{{7*7}}"


class Parsed(HTMLParser):
    """The links, ids and text of an HTML file. Its `tags` include the names of event attributes."""

    def __init__(self, path):
        super().__init__()
        self.links = []
        self.ids = []
        self.tags = set()
        self.text = ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        self.tags |= {tag, *(name for name in values if name.startswith("on"))}
        self.links += filter(None, (values.get("href"), values.get("src")))
        self.ids += filter(None, [values.get("id")])

    def handle_data(self, data):
        self.text += data


def add_run(number, state=None, **changes):
    """Stores an invented run with this number as its id. The `changes` are to its first trial."""
    run, trials = invented([10, 11, 12], [20, 21, 23], machine=state)
    with Store() as store:
        store.add_run(replace(run, id=f"{number:08x}"), [replace(trials[0], **changes), *trials[1:]])


def files_in(folder):
    """Returns the content of every file of a site by its path, without kerncost's own state."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".kerncost" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def check_site(folder, outside=()):
    """Checks that no link is dead or leaves the folder, no page is an orphan, and no text has become markup.

    Links may start with one of the `outside` addresses. Returns the parsed pages by their paths.
    """
    top = Path(folder).resolve()
    pages = {path: Parsed(path) for path in top.rglob("*.html")}
    linked = {top / "index.html"}
    for path, page in pages.items():
        assert not page.tags & {"img", "onerror"}, path
        assert len(set(page.ids)) == len(page.ids), path
        for link in page.links:
            if link.startswith(("data:", *outside)):
                continue
            name, anchor = urldefrag(link)
            target = (path.parent / name).resolve() if name else path
            assert target.is_file(), f"{path}: {link}"
            assert target.is_relative_to(top), f"{path}: {link}"
            assert not anchor or anchor in pages[target].ids, f"{path}: {link}"
            linked |= {target} - {path}
    assert len(pages) == 1 or pages.keys() <= linked
    return {str(path.relative_to(top)): page for path, page in pages.items()}
