"""Reports without private names and addresses."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from sites import add_run, check_site, files_in
from support import cli, invented, write

from kerncost.model.runs import Status
from kerncost.model.targets import Machine
from kerncost.report.site.redaction.names import names_in_plan, names_in_state
from kerncost.report.site.redaction.redactor import Redactor
from kerncost.store.store import Store

pytestmark = pytest.mark.usefixtures("no_bundle")


def test_redaction_leaves_no_name_in_any_file():
    secrets = ["zebra7", "example.net", "mallory", "10.9.8.7", "fe80::1c2", "52:54:00:ab:cd:ef", "peerbox", "walter"]
    state = {"hostname": "zebra7.example.net", "user": "mallory", "peer.p": "peerbox, CPU", "cmdline": "ip=10.9.8.7"}
    log = "ZEBRA7 mallory fe80::1c2%eth0 52:54:00:ab:cd:ef /home/walter/x peerbox:22 kernel 5.15.0.1-generic\n"
    add_run(1, state, log=log * 100, status=Status.NOEXIT, reason="zebra7 is down", values={})
    run, trials = invented([1, 2], [3, 5], name="ping zebra7")
    with Store() as store:
        store.add_run(replace(run, machines={"local": Machine("other", state)}, plan_text="# mallory"), trials)
        store.add_log(run.id, "console", "boot", log)

    def secrets_in(folder):
        content = b"".join(
            path.read_bytes() + os.fsencode(path.name) for path in Path(folder).rglob("*") if path.is_file()
        )
        return [secret for secret in secrets if secret in content.decode().lower()]

    cli("report", "--out", "site")
    assert secrets_in("site") == secrets
    cli("report", "--out", "site", "--redact", "--charts", "svg")
    cli("report", "00000001", "--out", "mail/page.html", "--redact")
    assert secrets_in("site") == secrets_in("mail") == []
    assert "5.15.0.1-generic" in check_site("mail")["page.html"].text
    check_site("site")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lab1 lab10 lab1.corp.example. lab2_x", "[host 1] lab10 [host 1]. [host 2]_x"),
        ("Linux version 6.1 (builder@farm-3) root=/dev/vda", "Linux version 6.1 ([user]@[host]) root=/dev/vda"),
        ("Signed-off-by: Some One <one@example.org>", "Signed-off-by: [person]"),
        ("https://u:secret@git.example.org/x", "https://[host]/x"),
        ("admin@192.168.0.1:22 [2001:db8::1]:80 10.0.0.1.5201", "[user]@[address]:22 [[address]]:80 [address].5201"),
        ("ip_10.1.2.5 ip-10-1-2-5.ec2.internal", "ip_[address] ip-[address].ec2.internal"),
        (
            " * Reported-and-tested-by: Some One\n> Cc: Other # 6.1",
            " * Reported-and-tested-by: [person]\n> Cc: [person]",
        ),
        ("vm.swappiness=1 on vm, vm.example.org", "vm.swappiness=1 on [host 3], [host 3]"),
        ("Face::add() in 12.2.0.1, gcc 12.2.0.1", "Face::add() in 12.2.0.1, gcc 12.2.0.1"),
        ("ping 8.8.8.8, 12.2.0.1:80 and 93.184.216.34", "ping [address], [address]:80 and [address]"),
        ("tester in /home/other/src", "[user] in /home/[user]/src"),
        (
            "12:30:45 std::vector @@ -1 +1 @@ 1.5 0.0.0.0 CPU @ 3.00GHz",
            "12:30:45 std::vector @@ -1 +1 @@ 1.5 0.0.0.0 CPU @ 3.00GHz",
        ),
    ],
)
def test_what_is_redacted(text, expected):
    redact = Redactor(
        [
            *names_in_state({"hostname": "guest on lab1"}),
            *names_in_plan({"target": {"host": "tester@lab2"}}),
            ("host", "vm"),
        ]
    )
    assert redact(text) == expected == redact(expected)


def test_the_hosts_of_an_imported_table_go_from_the_texts_and_the_names_of_files():
    hosts = ("zebra7", "okapi-2.example.net")
    rows = [
        f"{host},{side},{level + n}\n" for host in hosts for side, level in (("a", 10), ("b", 20)) for n in range(3)
    ]
    cli("import", write("zebra7.csv", "machine,config,seconds\n" + "".join(rows)))
    cli("report", "--out", "site", "--redact", "--charts", "svg")
    for path, content in files_in("site").items():
        assert not [name for name in ("zebra7", "okapi") if name in path + content.decode().lower()], path
    text = "".join(page.text for page in check_site("site").values())
    assert "[host 1]" in text
    assert "[host 2]" in text


@pytest.mark.parametrize("arguments", [["--out", "site"], ["last", "--out", "site/page.html"]])
def test_a_name_that_is_left_fails_the_report_and_nothing_is_published(arguments, monkeypatch):
    add_run(1, {"hostname": "zebra7"})
    monkeypatch.setattr(Redactor, "__call__", lambda _self, text: text)
    assert "has left the name 'zebra7'" in cli("report", *arguments, "--redact", status=2).stderr
    assert not [path for path in Path("site").rglob("*") if path.is_file() and b"zebra7" in path.read_bytes()]
