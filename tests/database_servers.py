"""Database servers on loopback, in temporary directories, for the tests and the benchmark.

Each has the administrator `app`, and a certificate for `localhost` that `ca.crt` in its directory signs.
"""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

PASSWORD = "hunter2 @:/%"
DATABASE_NUMBERS = itertools.count()


def wait_until(condition, timeout_seconds=60):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout_seconds} s"
        time.sleep(0.05)
    return result


def find_program(name):
    """Debian keeps the servers' programs outside a user's PATH."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join([*map(str, versions), os.environ["PATH"], "/usr/sbin"]))


def run_program(*arguments, input=None, **options):
    """Returns the standard output of a program that does not see the user's database settings."""
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
    arguments = [find_program(arguments[0]), *map(str, arguments[1:])]
    process = subprocess.run(
        arguments, input=(input or "").encode(), capture_output=True, env=environment, **options
    )
    if process.returncode:
        raise RuntimeError(f"{arguments[0]} failed: {process.stderr.decode(errors='replace')}")
    return process.stdout.decode(errors="backslashreplace")


def create_certificates(directory):
    """Writes `NAME.crt` and `NAME.key` for two roots, for the server and for the user `certified`."""
    for name in "ca", "other-ca", "localhost", "certified":
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        options += f" -subj /CN={name} -keyout {name}.key -out {name}.crt"
        if not name.endswith("ca"):
            options += f" -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:{name}"
            options += " -addext basicConstraints=CA:FALSE"
        run_program("openssl", *options.split(), cwd=directory)


@dataclass(frozen=True)
class Database:
    """A database on a `Server`."""

    server: "Server"
    name: str

    @property
    def dialect(self):
        return self.server.scheme

    @property
    def url(self):
        return self.format_url()

    def format_url(self, parameters="", user="app", password=PASSWORD, host="127.0.0.1", port=None):
        credentials = user + (f":{quote(password, safe='')}" if password else "")
        address = f"{self.server.scheme}://{credentials}@{host}:{port or self.server.port}/{self.name}"
        return f"{address}?{parameters}" if parameters else address

    def execute(self, sql):
        """Runs a script with the server's own client, up to an error, and returns a line for each row."""
        return run_program(*self.server.get_client_arguments(self.name), input=sql).split("\n")[:-1]


class Server:
    """A server that runs inside a `with` block."""

    scheme: str
    programs: tuple[str, ...]
    system_database: str
    stop_signal: int

    @classmethod
    def is_installed(cls):
        return all(map(find_program, [*cls.programs, "openssl"]))

    def __enter__(self):
        self.directory, self.process = Path(tempfile.mkdtemp(prefix="bagdiff-")), None
        # PostgreSQL refuses to run as root.
        self.owner = "nobody" if os.geteuid() == 0 else None
        try:
            create_certificates(self.directory)
            for path in [self.directory, *self.directory.iterdir()] if self.owner else []:
                shutil.chown(path, self.owner)
            with socket.create_server(("127.0.0.1", 0)) as listener:
                self.port = listener.getsockname()[1]
            self.initialize()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
        shutil.rmtree(self.directory)

    def start(self):
        program, *arguments = self.get_server_arguments()
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                [find_program(program), *arguments], stdout=log, stderr=log, cwd="/", user=self.owner, env={}
            )
        wait_until(self.is_ready)

    def is_ready(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        try:
            return self.execute("SELECT 1")
        except RuntimeError:
            return False

    def execute(self, sql):
        return Database(self, self.system_database).execute(sql)

    def create_database(self, script="", options=""):
        database = Database(self, f"db{next(DATABASE_NUMBERS)}")
        self.execute(f"CREATE DATABASE {database.name} {options}")
        database.execute(script)
        return database


class PostgresServer(Server):
    scheme, programs, system_database = "postgresql", ("initdb", "postgres", "psql"), "postgres"
    stop_signal = signal.SIGQUIT
    AUTHENTICATION_RULES = """
        local all postgres trust
        local all all md5
        hostssl all certified 127.0.0.1/32 cert
        hostnossl all plain 127.0.0.1/32 password
        hostssl all plain 127.0.0.1/32 reject
        host all all 127.0.0.1/32 md5
    """

    def initialize(self):
        data = self.directory / "data"
        options = ["--username=postgres", "--encoding=UTF8", "--no-sync"]
        run_program("initdb", *options, data, user=self.owner, cwd="/")
        (data / "pg_hba.conf").write_text(self.AUTHENTICATION_RULES)
        self.start()
        self.execute(f"CREATE ROLE app LOGIN SUPERUSER PASSWORD '{PASSWORD}'")

    def get_server_arguments(self):
        # SCRAM is slow in a debug build, so only the test of authentication uses it.
        settings = f"""data_directory={self.directory}/data listen_addresses=127.0.0.1 port={self.port}
            unix_socket_directories={self.directory} ssl=on ssl_ca_file={self.directory}/ca.crt
            ssl_cert_file={self.directory}/localhost.crt ssl_key_file={self.directory}/localhost.key
            fsync=off autovacuum=off password_encryption=md5 dynamic_shared_memory_type=mmap"""
        return ["postgres", "-D", f"{self.directory}/data", *(f"--{setting}" for setting in settings.split())]

    def get_client_arguments(self, database):
        address = [f"--host={self.directory}", f"--port={self.port}", "--username=postgres"]
        return ["psql", "-XAtq", "--set=ON_ERROR_STOP=1", "--pset=null=NULL", *address, database]

    def list_running_queries(self, marker):
        """Returns the process IDs of the queries that contain `marker`."""
        condition = f"state = 'active' AND query LIKE '%{marker}%' AND pid <> pg_backend_pid()"
        return self.execute(f"SELECT pid FROM pg_stat_activity WHERE {condition}")

    def crash_and_restart(self, query_id):
        """The death of one process ends all sessions."""
        os.kill(int(query_id), signal.SIGKILL)
        wait_until(lambda: "reinitializing" in (self.directory / "log").read_text())
        wait_until(self.is_ready)


class MariadbServer(Server):
    scheme, programs, system_database = "mysql", ("mariadb-install-db", "mariadbd", "mariadb"), "mysql"
    stop_signal = signal.SIGKILL

    def initialize(self):
        self.create_data_directory()
        self.start()
        self.execute(f"CREATE USER app IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON *.* TO app")
        # Only the socket, which is in a private directory, admits root.
        self.execute("DROP USER IF EXISTS root@'127.0.0.1', root@'::1'")

    def create_data_directory(self):
        options = ["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"]
        run_program(self.programs[0], *self.get_storage_options(), *options, user=self.owner, cwd="/")

    def get_storage_options(self):
        return ["--no-defaults", f"--datadir={self.directory}/data", "--innodb-log-file-size=32M"]

    def get_server_arguments(self):
        settings = f"""bind-address=127.0.0.1 port={self.port} socket={self.directory}/socket
            skip-name-resolve ssl-ca={self.directory}/ca.crt ssl-cert={self.directory}/localhost.crt
            ssl-key={self.directory}/localhost.key character-set-server=utf8mb4 max-allowed-packet=64M
            innodb-buffer-pool-size=1G innodb-flush-log-at-trx-commit=2"""
        options = [f"--{setting}" for setting in settings.split()]
        return [self.programs[1], *self.get_storage_options(), *options]

    def get_client_arguments(self, database):
        address = [f"--socket={self.directory}/socket", "--user=root"]
        options = ["--no-defaults", "-BN", "--default-character-set=utf8mb4"]
        return [self.programs[2], *options, *address, database]

    def list_running_queries(self, marker):
        """Returns the connection IDs of the queries that contain `marker`."""
        condition = f"command = 'Execute' AND info LIKE '%{marker}%'"
        return self.execute(f"SELECT id FROM information_schema.processlist WHERE {condition}")

    def crash_and_restart(self, query_id):
        self.process.kill()
        self.process.wait()
        self.start()


class MysqlServer(MariadbServer):
    programs = ("mysqld", "mysqld", "mysql")

    def create_data_directory(self):
        run_program("mysqld", *self.get_storage_options(), "--initialize-insecure", user=self.owner, cwd="/")

    def get_storage_options(self):
        # MySQL's default mode rejects the zero dates that the tests insert.
        settings = "--mysqlx=OFF --skip-log-bin --sql-mode=STRICT_TRANS_TABLES"
        return ["--no-defaults", f"--datadir={self.directory}/data", *settings.split()]
