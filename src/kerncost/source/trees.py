"""The former home of these names. Nothing new imports from here."""

from kerncost.source.build_host import BuildHost, copy_to_host
from kerncost.source.workspace import BuildError, apply_patch

send = copy_to_host
__all__ = ["BuildError", "BuildHost", "apply_patch", "send"]
