"""Four SQL engines. The two that are servers are started here, on sockets in a temporary folder."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pytest

STARTING_SECONDS = 60


class Engine:
    """A connection, with what differs between the engines in making a table."""

    def __init__(self, dialect, cursor, errors, *, types=None, placeholder="?", mark='"'):
        self.dialect = dialect
        self.cursor = cursor
        self.errors = errors
        self.types = types or {}  # its own names for those that it lacks
        self.placeholder = placeholder
        self.mark = mark

    def store(self, columns):
        """Make the table `t`, from each column's name to its SQL type and its cells."""
        declared = ", ".join(
            f"{self.mark}{name.replace(self.mark, self.mark * 2)}{self.mark} "
            f"{self.types.get(kind, kind)}"
            for name, (kind, _) in columns.items()
        )
        rows = list(enumerate(zip(*(cells for _, cells in columns.values()), strict=True)))
        one_row = f"({', '.join([self.placeholder] * (len(columns) + 1))})"
        self.cursor.execute("DROP TABLE IF EXISTS t")
        self.cursor.execute(f"CREATE TABLE t (place INTEGER, {declared})")
        self.cursor.execute(
            f"INSERT INTO t VALUES {', '.join([one_row] * len(rows))}",
            [cell for place, cells in rows for cell in (place, *cells)],
        )

    def select(self, expression):
        self.cursor.execute(f"SELECT {expression} FROM t ORDER BY place")
        return [float("nan") if value is None else value for (value,) in self.cursor.fetchall()]


@pytest.fixture(scope="session", params=["sqlite", "duck", "postgres", "mariadb"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        types = {"CASELESS": "TEXT COLLATE NOCASE"}
        yield Engine("sqlite", connection.cursor(), sqlite3.Error, types=types)


@pytest.fixture(scope="session")
def duck():
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Kolkata'")
        types = {"CASELESS": "TEXT COLLATE NOCASE.NOACCENT"}
        yield Engine("duckdb", connection, duckdb.Error, types=types)


@pytest.fixture(scope="session")
def postgres(request):
    from pg8000 import dbapi

    folders = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    program = _program("postgres", folders, request)
    with _folder(owner="postgres") as (folder, run_as):
        data = folder / "data"
        initdb = [program.with_name("initdb"), data, "--no-sync", "--username=tests"]
        initdb += ["--encoding=UTF8", "--locale=C.UTF-8", "--auth=trust"]
        subprocess.run(initdb, check=True, capture_output=True, **run_as)
        settings = ["listen_addresses=", "fsync=off", "jit=off", "timezone=America/St_Johns"]
        command = [program, "-D", data, "-k", folder, "-p", "5432"]
        command += [f"--{setting}" for setting in settings]

        def connect():
            socket = str(folder / ".s.PGSQL.5432")
            return dbapi.connect("tests", database="postgres", unix_sock=socket)

        with _serving(command, run_as, connect, dbapi.Error) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(
                "CREATE COLLATION caseless "
                "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
            )
            types = {"CASELESS": "TEXT COLLATE caseless"}
            yield Engine("postgres", cursor, dbapi.DatabaseError, types=types, placeholder="%s")


@pytest.fixture(scope="session")
def mariadb(request):
    import pymysql

    program = _program("mariadbd", ["/usr/sbin"], request, name="mariadb")
    with _folder(owner="mysql") as (folder, run_as):
        socket = str(folder / "socket")
        # With no tables of grants, the server needs nothing installed in its folder.
        command = [program, "--no-defaults", f"--datadir={folder}", f"--socket={socket}"]
        command += ["--skip-networking", "--skip-grant-tables", "--skip-innodb"]
        command += ["--default-storage-engine=MyISAM", "--character-set-server=utf8mb4"]

        def connect():
            return pymysql.connect(unix_socket=socket, user="tests", autocommit=True)

        with _serving(command, run_as, connect, pymysql.Error) as connection:
            cursor = connection.cursor()
            cursor.execute("CREATE DATABASE tests")
            cursor.execute("USE tests")
            types = {"CASELESS": "TEXT", "REAL": "FLOAT", "TIMESTAMP": "DATETIME(6)"}
            yield Engine("mysql", cursor, pymysql.Error, types=types, placeholder="%s", mark="`")


def _program(program, folders, request, name=None):
    """Skip the test if a server is not installed, or fail it if that one is required."""
    name = name or program
    found = shutil.which(program, path=os.pathsep.join([*folders, os.environ["PATH"]]))
    if found:
        return Path(found).resolve()
    if name in request.config.getoption("--require").split(","):
        pytest.fail(f"{name} is required, but not installed")
    return pytest.skip(f"{name} is not installed")


@contextmanager
def _folder(owner):
    """A folder, and keywords to run a program in it. Neither server will run as root."""
    with tempfile.TemporaryDirectory() as folder:
        run_as = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, owner)
            run_as["user"] = owner
        yield Path(folder), run_as


@contextmanager
def _serving(command, run_as, connect, not_ready):
    """A connection to a server, which is stopped afterwards."""
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, **run_as)
        try:
            with closing(_once_ready(server, connect, not_ready, log)) as connection:
                yield connection
        finally:
            server.terminate()
            server.wait()


def _once_ready(server, connect, not_ready, log):
    deadline = time.monotonic() + STARTING_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return connect()
        except not_ready:
            time.sleep(0.1)
    log.seek(0)
    return pytest.fail(f"The server did not start:\n{log.read().decode()}")
