"""What the two kinds of database share: transactions, and bringing the tables up to date."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, Engine, inspect, text
from sqlalchemy.exc import DBAPIError

from kerncost.errors import StoreError
from kerncost.store.schema import REVISION

# How long to wait for another kerncost that is writing, or for a server that restarts.
BUSY_SECONDS = 60


class Database(ABC):
    def __init__(self, label: str, engine: Engine) -> None:
        self.label, self._engine = label, engine
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _begin(self, connection: Connection, *, write: bool) -> None: ...

    @abstractmethod
    def _cause(self, error: BaseException | None) -> str: ...

    @abstractmethod
    def exclude_others(self, connection: Connection, name: str) -> None:
        """In a writing transaction: until it ends, others that give this name wait."""

    @abstractmethod
    def claim(self, run_id: str) -> AbstractContextManager[None]:
        """It ends with its holder, however that dies."""

    @abstractmethod
    def claimed(self) -> Callable[[str], bool]: ...

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise StoreError(f"cannot {doing} the store {self.label}: {self._cause(error.orig)}") from None
        except UnicodeDecodeError:
            raise StoreError(f"cannot {doing} the store {self.label}: it is damaged") from None

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        with self._explained("write to" if write else "read"), self._engine.begin() as connection:
            self._begin(connection, write=write)
            yield connection

    def _is_outdated(self, connection: Connection) -> bool:
        tables = inspect(connection).get_table_names()
        if not tables:
            return True
        if not {"alembic_version", "runs", "trials"} <= set(tables):
            raise StoreError(f"{self.label} is a database of some other program, not a kerncost store")
        if (revision := str(connection.scalar(text("SELECT version_num FROM alembic_version")))) > REVISION:
            raise StoreError(f"{self.label} is from a newer kerncost (store format {revision}); upgrade to open it")
        return revision != REVISION

    def _migrate(self) -> None:
        with self.transaction(write=False) as connection:
            if not self._is_outdated(connection):
                return
        # Late, because it is slow to import and seldom needed.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "kerncost.store:migrations")
        with self.transaction(write=True) as connection:
            self.exclude_others(connection, "migration")
            config.attributes["connection"] = connection
            command.upgrade(config, REVISION)
