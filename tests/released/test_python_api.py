"""The names, signatures and fields that programs rely on."""

import dataclasses
import inspect
import typing
from functools import cached_property

from golden import assert_kept

import kerncost


def parameters_of(function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        is_keyword = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
        default = "required" if parameter.default is parameter.empty else repr(parameter.default)
        if inspect.isfunction(parameter.default):
            default = "a function"
        # No caller can use the name of *files or **options.
        name = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, parameter.name)
        yield name, ["keyword" if is_keyword else place, default]


def records_in(annotation):
    """The dataclasses in a type such as `tuple[Config, ...] | None`."""
    if dataclasses.is_dataclass(annotation):
        return [annotation]
    arguments = annotation if isinstance(annotation, list) else typing.get_args(annotation)
    return [record for argument in arguments for record in records_in(argument)]


def attributes_of(record):
    """Its public fields and properties, each with its type."""
    hints = typing.get_type_hints(record)
    attributes = {field.name: hints[field.name] for field in dataclasses.fields(record)}
    for name, member in inspect.getmembers(record):
        if isinstance(member, property | cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            # A class that is named in quotes ends the path.
            attributes[name] = getter.__annotations__.get("return")
    return {name: annotation for name, annotation in attributes.items() if not name.startswith("_")}


def paths_from(annotation, path, within=()):
    """Every attribute that can be reached, by its path: the names of inner classes are no promise."""
    for record in records_in(annotation):
        if record in within:
            continue
        for name, inner in attributes_of(record).items():
            yield f"{path}.{name}"
            yield from paths_from(inner, f"{path}.{name}", (*within, record))


def test_functions_and_errors():
    found = {}
    for name in kerncost.__all__:
        member = getattr(kerncost, name)
        found[name] = "class" if inspect.isclass(member) else type(member).__name__
        if inspect.isfunction(member):
            found |= {f"{name}({parameter})": facts for parameter, facts in parameters_of(member)}
        elif inspect.isclass(member) and issubclass(member, Exception):
            public_bases = [base.__name__ for base in member.__mro__[1:] if base.__name__ in kerncost.__all__]
            found[f"{name} is a"] = public_bases
    assert_kept("python_functions", found)


def test_the_options_of_compare_and_import_files():
    for function in (kerncost.compare, kerncost.import_files):
        (options,) = typing.get_args(typing.get_type_hints(function)["options"])
        assert_kept("python_options", dict.fromkeys(typing.get_type_hints(options), "keyword"))


def test_the_fields_of_what_is_returned():
    classes = ("Result", "Sample", "Changes", "Bisected", "Copied", "Report", "Rehearsal")
    roots = {name: getattr(kerncost, name) for name in classes}
    for name in ("load_plan", "list_runs", "restore"):
        roots[f"{name}()"] = typing.get_type_hints(getattr(kerncost, name))["return"]
    roots["on_progress"] = typing.get_type_hints(kerncost.run_plan)["on_progress"]
    found = {path: "attribute" for name, root in roots.items() for path in paths_from(root, name)}
    assert_kept("python_fields", found)
    assert issubclass(kerncost.Result, kerncost.Analysed)
    assert all(callable(getattr(kerncost, name).to_json) for name in ("Analysed", "Changes", "Bisected"))
