"""One backend for each kind of target. A new kind is one module here, and one line below."""

from kerncost.targets.backends.base import BACKENDS, new_connection, register_backend, transport_for
from kerncost.targets.backends.local import LocalBackend
from kerncost.targets.backends.qemu import QemuBackend
from kerncost.targets.backends.ssh import SshBackend

__all__ = ["BACKENDS", "new_connection", "register_backend", "transport_for"]

register_backend(LocalBackend)
register_backend(SshBackend)
register_backend(QemuBackend)
