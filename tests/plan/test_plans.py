from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from kerncost import PlanError, load_plan
from kerncost.plan.resolve import resolve

FACTOR = '[factors]\nprocess.ssbd = ["off", "on"]\n'
PROBE = '[[workloads]]\nuse = "getppid"\n'
COMMAND = '[[workloads]]\ncommand = "true"\n'


def load(text, **overrides):
    Path("my.toml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_plan("my.toml", **overrides)


def test_factors_give_every_combination_and_the_first_is_the_baseline():
    plan = load(FACTOR + '"env.N" = [1, 2]\n' + PROBE)
    assert [config.name for config in plan.configs] == [
        f"process.ssbd={ssbd},env.N={n}" for ssbd in ("off", "on") for n in (1, 2)
    ]
    assert plan.configs[3].settings == {"process.ssbd": "on", "env.N": "2"}
    assert (plan.name, plan.baseline) == ("my", "process.ssbd=off,env.N=1")


def test_values_get_one_spelling():
    plan = load('baseline = "b"\n[configs.a]\n[configs.b]\nprocess.ssbd = true\nprocess.cpus = [2, 0, 1]\n' + PROBE)
    assert plan.baseline_config.settings == {"process.ssbd": "on", "process.cpus": "0-2"}


def test_the_resolved_document_repeats_the_plan_from_anywhere():
    plan = load(FACTOR + COMMAND + 'cwd = "sub"\n' + PROBE)
    Path("elsewhere").mkdir()
    Path("elsewhere/again.toml").write_text(tomli_w.dumps(plan.document))
    again = load_plan("elsewhere/again.toml")
    assert (again.seed, again.name, again.workloads) == (plan.seed, "my", plan.workloads)
    assert again.workloads[0].cwd == str(Path("sub").absolute())


def test_precision_is_half_of_each_workloads_margin_unless_rounds_are_fixed():
    text = FACTOR + PROBE + COMMAND + 'margin = "4%"\n'
    assert [workload.precision_percent for workload in load(text).workloads] == [0.5, 2]
    assert [workload.precision_percent for workload in load(text, rounds=3).workloads] == [None, None]


def test_a_budget_from_outside_replaces_the_files_rounds():
    plan = load(FACTOR + PROBE + "[stop]\nrounds = 3\n", budget="2m")
    assert (plan.rounds, plan.budget_seconds) == (None, 120)


@pytest.mark.parametrize(
    ("marks", "expected"), [(("", ""), "x"), (("", ", primary = true"), "y"), ((", primary = false",) * 2, "real")]
)
def test_which_metric_is_primary(marks, expected):
    lines = (
        f'metrics.{name} = {{ pattern = "(.)", better = "higher"{mark} }}\n'
        for name, mark in zip("xy", marks, strict=True)
    )
    assert load(FACTOR + COMMAND + "".join(lines)).workloads[0].primary.name == expected


def test_a_large_footprint_takes_turns_in_blocks():
    sizes = "".join(f'[[workloads]]\nuse = "read_file"\nparams.size = "{size}"\n' for size in ("64k", "2MiB"))
    assert [(workload.name, workload.turns) for workload in load(FACTOR + sizes).workloads] == [
        ("read_file(size=64KiB)", "slices"),
        ("read_file(size=2MiB)", "blocks"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_files_as_editors_save_them(encoding, line_end):
    assert load(('name = "Havlík"\n' + FACTOR + PROBE).replace("\n", line_end).encode(encoding)).name == "Havlík"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FACTOR + PROBE + "[stop]\nbudgte = '1m'", "stop.budgte: unknown key. Did you mean 'budget'?"),
        (FACTOR + "[[workload]]\nuse = 'getppid'", "workload: unknown key. Did you mean 'workloads'?"),
        (
            FACTOR + PROBE + "[[workloads]]\nuse = 'getpid'",
            "workloads[2].use: no probe or benchmark is named 'getpid'. Did you mean 'getppid'?",
        ),
        (
            "[factors]\nprocess.sbbd = ['on']\n" + PROBE,
            "factors.process.sbbd: unknown setting. Did you mean 'process.ssbd'?",
        ),
        ("[factors]\nindirect_branch = ['off', 'on']\n" + PROBE, "Did you mean 'process.indirect_branch'?"),
        ("[factors]\nprocess.ssbd = ['of', 'on']\n" + PROBE, "'of' is not a valid value. Did you mean 'off'?"),
        ("[factors]\nprocess.ssbd = 'on'\n" + PROBE, "a factor is a list"),
        ("[factors]\nprocess.ssbd = ['on', true]\n" + PROBE, "listed twice"),
        ("[factors]\nenv.X = [1.10, 2]\n" + PROBE, "Put it in quotes"),
        ("[configs.a]\n[configs.b]\nenv.X = 1\n'env.X' = 2\n" + PROBE, "configs.b.env.X: this setting is given twice"),
        ("[configs.a]\n[configs.b]\nenv.'A B' = 1\n" + PROBE, "letters, digits and underscores"),
        ('[configs.a]\n[configs."\\u001b[2J"]\n' + PROBE, "cannot be a name"),
        ("[configs.a]\n" + FACTOR + PROBE, "not both"),
        ("baseline = 'process.ssbd=of'\n" + FACTOR + PROBE, "Did you mean 'process.ssbd=off'?"),
        ("rounds = 3\n" + FACTOR + PROBE, "rounds: this key belongs under [stop]"),
        ("schema = 2\n" + FACTOR + PROBE, "reads schema 1"),
        ("[target]\nkind = 'locl'\n" + FACTOR + PROBE, "Did you mean 'local'?"),
        (FACTOR, "at least one [[workloads]]"),
        (FACTOR + PROBE + PROBE, "workloads[2].name: 'getppid' is taken"),
        (FACTOR + PROBE + "prepare = 'x'", "workloads[1].prepare: this key is for commands"),
        (FACTOR + PROBE + "[stop]\nrounds = '3'", "expected a whole number"),
        (FACTOR + PROBE + "[stop]\nprecision = 0.5", "with the percent sign"),
        (FACTOR + PROBE + "[stop]\nprecision = '2%'", 'set margin = "4%"'),
        (FACTOR + "[[workloads]]\nuse = 'mmap'\nparams.aera = 1", "Did you mean 'area'?"),
        (FACTOR + "[[workloads]]\nuse = 'mmap'\nparams.card = '5KiB'", "multiple of the page size"),
        (FACTOR + "[[workloads]]\nuse = 'select'\nparams.descriptors = 2000", "at most 1000"),
        (FACTOR + "[[workloads]]\nname = 'x'", "needs use"),
        (FACTOR + COMMAND + "metrics.x = { pattern = 'x', better = 'lower' }", "needs one group"),
        (FACTOR + COMMAND + "metrics.x = { pattern = '(', better = 'lower' }", "not a regular expression"),
        (FACTOR + COMMAND + "metrics.x = { pattern = '(x)' }", "metrics.x.better: this key is required"),
        (
            FACTOR + COMMAND + "metrics.real = { pattern = '(x)', better = 'lower' }",
            "every command has the metric real",
        ),
        ("[configs.a]\n[configs.b]\nplanted.cost = '1%'\n" + COMMAND, "only in probes"),
        ("name = \n", "line 1"),
        ("x = " + "[" * 5000, "nested too deeply"),
        ("name = 'é'".encode("latin-1"), "line 1: this is not Unicode text"),
        (b"#" * (2 << 20), "larger than the limit"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_mistake_names_the_file_the_key_and_the_way_out(text, expected):
    with pytest.raises(PlanError) as caught:
        load(text)
    assert str(caught.value).startswith("my.toml: ")
    assert expected in str(caught.value)


WORDS = st.sampled_from(
    [
        "name",
        "stop",
        "rounds",
        "workloads",
        "use",
        "params",
        "size",
        "factors",
        "configs",
        "process",
        "ssbd",
        "env",
        "command",
        "metrics",
        "pattern",
        "target",
        "kind",
        "margin",
        "read_file",
        "on",
        "1%",
    ]
)
VALUES = st.recursive(
    WORDS | st.integers(-1, 3) | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
)


@given(st.dictionaries(WORDS, VALUES, max_size=1), st.dictionaries(WORDS, VALUES, max_size=1))
def test_any_document_is_a_plan_or_a_plan_error(top, workload):
    document = {"configs": {"a": {}, "b": {}}, "workloads": [{"use": "read_file"} | workload]} | top
    try:
        outcome = resolve(document, source="x.toml", folder=Path()).name
    except PlanError as error:
        outcome = str(error)
    assert outcome == top.get("name", "x") or outcome.startswith("x.toml: ")
