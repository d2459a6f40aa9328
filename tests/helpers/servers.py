"""Real servers on loopback: PostgreSQL and sshd."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

import psycopg
from support import eventually, free_port, need, write

PASSWORD = "sw0rd/f@sh"


def _postgres_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return debian[-1] if debian else need(name)


class Postgres:
    """A PostgreSQL server with new data of its own, which runs inside a `with` block."""

    def __init__(self, *settings):
        initdb = _postgres_program("initdb")
        # It refuses to run as root, and others may not enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="kerncost-pg-"))
        self._numbers = count()
        self.port = free_port()
        self._settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *settings]
        write(self._folder / "password", PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        options = ["-N", "-U", "lab", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale"]
        subprocess.run([initdb, *options, "data"], cwd=self._folder, user=self._user, check=True, capture_output=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self._folder)

    def address(self, database="postgres"):
        """Returns the address of a database, with the password in it."""
        return f"postgresql://lab:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"

    def start(self):
        """Starts the server, and waits until it answers."""
        command = [_postgres_program("postgres"), "-D", "data", *(f"--{setting}" for setting in self._settings)]
        self._process = subprocess.Popen(command, cwd=self._folder, user=self._user, stderr=subprocess.DEVNULL)
        eventually(self._answers, pause=0.05)

    def _answers(self):
        try:
            return execute(self.address(), "SELECT 1")
        except psycopg.OperationalError:
            return False

    def stop(self, how=signal.SIGINT):
        """Stops the server with a signal. After SIGQUIT it has to recover as from a crash."""
        self._process.send_signal(how)
        self._process.wait()

    def new_database(self):
        """Creates an empty database, and returns its address."""
        name = f"store{next(self._numbers)}"
        execute(self.address(), f"CREATE DATABASE {name}")
        return self.address(name)


def execute(address, sql):
    """Runs one SQL statement, and returns its rows if it gives any."""
    with psycopg.connect(address, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def is_listening(port):
    """True if a port on loopback takes connections."""
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def sshd(folder, host="lab"):
    """Runs an sshd whose home and state are in the folder, and yields the [target] table that reaches it."""
    program = need("sshd")
    port = free_port()
    folder = Path(folder).absolute()
    folder.mkdir(exist_ok=True)
    for name in ("host_key", "key"):
        subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    write(
        folder / "sshd_config",
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/key.pub\n"
        f"PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"
        f"SetEnv KERNCOST_STATE={folder}/state XDG_CACHE_HOME={folder}/cache HOME={folder}\n"
        'ForceCommand cd && eval "$SSH_ORIGINAL_COMMAND"\n',
    )
    write(folder / "known_hosts", f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    write(
        folder / "ssh_config",
        f"Host {host}\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {folder}/key\n"
        f"UserKnownHostsFile {folder}/known_hosts\nStrictHostKeyChecking no\nKexAlgorithms curve25519-sha256\n",
    )
    # A login script that talks must not confuse kerncost.
    write(folder / ".bashrc", "echo Welcome\n")
    with subprocess.Popen([program, "-D", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]) as server:
        try:
            eventually(lambda: is_listening(port))
            yield {"kind": "ssh", "host": host, "ssh_config": os.path.relpath(folder / "ssh_config")}
        finally:
            server.terminate()
