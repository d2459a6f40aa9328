"""The differences between two configs, which a narrowing applies one after the other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kerncost.records import json_keys

# Starts the `setting` of a change to an option of a .config file. No setting of a plan starts so.
KCONFIG_PREFIX = "CONFIG_"


@json_keys("setting before after")
@dataclass(frozen=True)
class SettingChange:
    """One setting's value in the baseline and in the other config; None where it has none.

    For `cmdline` the values are the flags of one parameter. A Kconfig option's name and values are as in a .config.
    """

    setting: str
    before: str | None
    after: str | None

    @property
    def is_kconfig(self) -> bool:
        return self.setting.startswith(KCONFIG_PREFIX)


# Changes that can only be made together.
Difference = Sequence[SettingChange]


def mixture_name(count: int) -> str:
    """Returns the name of the config that is the baseline with the first `count` differences."""
    return f"mix-{count}"


def differences_in(mixture: str) -> int:
    """Returns how many differences the mixture of this name has."""
    return int(mixture.removeprefix("mix-"))


def is_mixture(config: str) -> bool:
    """True if this is the name of a mixture. In a narrowing it stands where a bisection has a revision."""
    return bool(re.fullmatch(r"mix-\d+", config))


class Reordering(NamedTuple):
    """A change of the order of the differences between two mixtures, given by their numbers of differences."""

    first: int
    last: int
    # How many runs the narrowing had made before.
    runs: int

    def alters(self, mixture: str) -> bool:
        """True if the mixture of this name has other differences afterwards."""
        return self.first < differences_in(mixture) < self.last
