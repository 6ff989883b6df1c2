"""Authentication, TLS, faults and cancellation, against real servers."""

import signal
import socket
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import bagdiff
from database_fixtures import COMMAND, SERVERS, USES_MYSQL, assert_equal, assert_fails, compare, run_bagdiff
from database_servers import PASSWORD, wait_until

NO_TLS = {"postgresql": "sslmode=disable", "mysql": "ssl-mode=DISABLED"}
STATUS_SCHEMA = "performance_schema" if USES_MYSQL else "information_schema"
DIGITS = f"({' UNION ALL '.join(f'SELECT {digit} AS d' for digit in range(10))})"
# The integers from 0 to 99,999, in the column `seq`.
MYSQL_SEQUENCE = (
    "(SELECT DISTINCT a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d AS seq FROM "
    f"{', '.join(f'{DIGITS} {name}' for name in 'abcde')} ORDER BY seq LIMIT 100000) AS numbers"
)
TLS_STATUS = {
    "postgresql": "SELECT ssl::int AS n FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
    "mysql": f"SELECT variable_value <> '' AS n FROM {STATUS_SCHEMA}.session_status "
    "WHERE variable_name = 'ssl_cipher'",
}
# Each sends rows and then stalls.
STALLED_QUERY = {
    "postgresql": "SELECT n FROM generate_series(1, 9000) n "
    "WHERE n < 9000 OR pg_sleep(50) IS NULL -- stalled",
    "mysql": f"SELECT IF(seq < 50000, seq, SLEEP(50)) AS n FROM {MYSQL_SEQUENCE} WHERE 'stalled' <> ''",
}
AGAINST_ONE = ["one.csv", "--query", "SELECT 1 AS n"]


@pytest.fixture(autouse=True)
def write_expected_row(create_database):
    Path("one.csv").write_text("n\n1\n")


@contextmanager
def start_proxy(target_port, on_response):
    """Forwards one connection, and yields its port. `on_response` sees each chunk from the server before the
    client does, and returns true to drop the connection."""

    def forward(source, destination, should_drop):
        with suppress(OSError):
            while (chunk := source.recv(1 << 16)) and not should_drop(chunk):
                destination.sendall(chunk)
            destination.shutdown(socket.SHUT_RDWR)

    def serve():
        with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", target_port)) as server:
            requests = threading.Thread(target=forward, args=(client, server, lambda _: False))
            requests.start()
            forward(server, client, on_response)
            requests.join()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


@contextmanager
def start_stalled_process(database, arguments):
    """Yields the process and the ID of its query, once the server runs that."""
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, wait_until(lambda: database.server.list_running_queries("stalled"))[0]
        finally:
            process.kill()


@pytest.mark.parametrize("dialect", SERVERS)
def test_tls_is_used_unless_it_is_disabled(create_database, dialect):
    database = create_database(dialect)
    arguments = ["one.csv", "--query", TLS_STATUS[dialect]]
    assert_equal(database, *arguments)
    assert run_bagdiff(database.format_url(NO_TLS[dialect]), *arguments).returncode == 1


@pytest.mark.parametrize(
    ("dialect", "verify_ca", "verify_host"),
    [
        ("postgresql", "sslmode=verify-ca&sslrootcert=", "sslmode=verify-full&sslrootcert="),
        (
            "postgresql",
            "sslmode=require&sslrootcert=",
            "sslmode=verify-full&sslrootcert=",
        ),
        ("mysql", "ssl-ca=", "ssl-mode=VERIFY_IDENTITY&ssl-ca="),
    ],
)
def test_the_certificate_and_the_host_name_are_verified(create_database, dialect, verify_ca, verify_host):
    database = create_database(dialect)
    root, other_root = (database.server.directory / name for name in ("ca.crt", "other-ca.crt"))
    assert_equal(database.format_url(f"{verify_ca}{root}"), *AGAINST_ONE)
    assert_equal(database.format_url(f"{verify_host}{root}", host="localhost"), *AGAINST_ONE)
    assert_fails("not valid for name", database.format_url(f"{verify_host}{root}"), *AGAINST_ONE)
    assert_fails("UnknownIssuer", database.format_url(f"{verify_ca}{other_root}"), *AGAINST_ONE)
    assert_fails("cannot read missing.crt", database.format_url(f"{verify_ca}missing.crt"), *AGAINST_ONE)


@pytest.mark.parametrize(
    ("dialect", "required"), [("postgresql", "sslmode=require"), ("mysql", "sslMode=REQUIRED")]
)
def test_required_tls_never_falls_back(dialect, required):
    greeting = b"\x0a8.0\0" + bytes(12) + b"\0\x01\x82" + bytes(29)
    response = b"N" if dialect == "postgresql" else len(greeting).to_bytes(4, "little") + greeting
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def decline_tls():
            with listener.accept()[0] as client, suppress(OSError):
                client.sendall(response)
                while client.recv(1024):
                    pass

        threading.Thread(target=decline_tls, daemon=True).start()
        url = f"{dialect}://app:hunter2@127.0.0.1:{listener.getsockname()[1]}/db?{required}"
        assert_fails("does not support TLS", url, *AGAINST_ONE)


def test_postgresql_authentication_methods(create_database):
    script = f"""CREATE ROLE certified LOGIN; CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}';
        SET password_encryption = 'scram-sha-256'; CREATE ROLE scram LOGIN PASSWORD '{PASSWORD}'"""
    database = create_database("postgresql", script)
    identity = "sslcert={0}.crt&sslkey={0}.key".format(database.server.directory / "certified")
    assert_equal(database.format_url(identity, user="certified", password=None), *AGAINST_ONE)
    assert_equal(database.format_url(user="scram"), *AGAINST_ONE)
    assert_equal(database.format_url("channel_binding=require", user="scram"), *AGAINST_ONE)
    assert_fails("password", database.format_url(user="scram", password="hunter2"), *AGAINST_ONE)
    # The server rejects this user over TLS, after which the default mode connects without it.
    assert_equal(database.format_url(user="plain"), *AGAINST_ONE)
    assert_fails("channel_binding", database.format_url("channel_binding=require"), *AGAINST_ONE)


def test_postgresql_settings_come_from_the_environment_and_from_files(create_database):
    database = create_database("postgresql")
    server, url = database.server, database.format_url(password=None)
    assert_fails("PGPASSWORD", url, *AGAINST_ONE)
    for host in "127.0.0.1", str(server.directory):
        variables = {"PGHOST": host, "PGPORT": str(server.port), "PGUSER": "app", "PGDATABASE": database.name}
        assert_equal("postgresql://", *AGAINST_ONE, PGPASSWORD=PASSWORD, **variables)
    assert_fails("root certificate", database, *AGAINST_ONE, PGSSLMODE="verify-full")

    escaped_password = PASSWORD.replace(":", r"\:")
    Path(".pgpass").write_text(f"*:*:other:app:wrong\n127.0.0.1:{server.port}:*:app:{escaped_password}\n")
    Path(".pgpass").chmod(0o644)
    assert_fails("0600", url, *AGAINST_ONE)
    Path(".pgpass").chmod(0o600)
    assert_equal(url, *AGAINST_ONE)
    Path(".pg_service.conf").write_text(f"[shop]\nuser=app\ndbname={database.name}\n")
    assert_equal(f"postgresql://127.0.0.1:{server.port}?service=shop", *AGAINST_ONE)


def test_mysql_settings_come_from_the_environment_and_from_files(create_database):
    database = create_database("mysql")
    url = database.format_url(password=None)
    assert_equal(url.replace("mysql:", "mariadb:"), *AGAINST_ONE, MYSQL_PWD=PASSWORD)
    Path(".my.cnf").write_text(f'[mysqld]\npassword=wrong\n[client]\npassword = "{PASSWORD}"\n')
    assert_equal(url, *AGAINST_ONE)
    assert_equal(f"mysql://app@/{database.name}?socket={database.server.directory}/socket", *AGAINST_ONE)


@pytest.mark.parametrize("dialect", SERVERS)
def test_a_wrong_password_or_parameter_fails_and_no_output_has_a_password(create_database, dialect):
    database = create_database(dialect, "CREATE TABLE t (n int); INSERT INTO t VALUES (2)")
    url = database.format_url(password="hunter2")
    assert_fails("password", url, *AGAINST_ONE)
    with pytest.raises(bagdiff.Error) as raised:
        bagdiff.diff(url, "one.csv", table="t")
    assert "hunter2" not in str(raised.value)
    assert_fails('"sslmod" is not one of', database.format_url("sslmod=hunter2"), *AGAINST_ONE)
    assert_fails("percent-encoded", url.replace("hunter2", "hunter2/x"), *AGAINST_ONE)
    for report in "report.html", "report.xlsx":
        assert not compare(database, "one.csv", "--table", "t", "--report", report)["equal"]
    with zipfile.ZipFile("report.xlsx") as workbook:
        reports = [Path("report.html").read_bytes(), b"".join(map(workbook.read, workbook.namelist()))]
    assert all(database.name.encode() in report and b"hunter2" not in report for report in reports)


@pytest.mark.parametrize("dialect", SERVERS)
def test_a_silent_or_closed_port_fails(dialect):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"{dialect}://app:hunter2@127.0.0.1:{listener.getsockname()[1]}/db?connect_timeout=1"
        with pytest.raises(OSError, match="cannot connect"):
            bagdiff.diff(url, "one.csv", table="t")
        listener.listen()
        assert_fails("did not answer within 1s", url, *AGAINST_ONE)


@pytest.mark.parametrize(
    ("dialect", "create_user"),
    [("postgresql", "ROLE reader LOGIN PASSWORD"), ("mysql", "USER reader IDENTIFIED BY")],
)
def test_a_missing_privilege_fails_only_that_table(create_database, dialect, create_user):
    script = f"""CREATE TABLE a (n int, secret int); CREATE TABLE b (n int);
        CREATE {create_user} '{PASSWORD}';
        GRANT SELECT (n) ON a TO reader; GRANT SELECT ON b TO reader"""
    url = create_database(dialect, script).format_url(user="reader")
    assert_fails("denied", url, url, "--table", "a")
    assert [table["status"] for table in compare(url, url)["tables"]] == ["error", "equal"]


def test_row_level_security_fails_instead_of_filtering(create_database):
    script = f"""CREATE TABLE t (n int); INSERT INTO t VALUES (1), (2);
        CREATE ROLE tenant LOGIN PASSWORD '{PASSWORD}';
        GRANT SELECT ON t TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON t USING (n = 1)"""
    url = create_database("postgresql", script).format_url(user="tenant")
    assert_fails("row-level security", url, "one.csv", "--table", "t")
    assert_fails("row-level security", url, "one.csv", "--query", "TABLE t")


@pytest.mark.parametrize("dialect", SERVERS)
def test_a_dropped_connection_fails(create_database, dialect):
    rows = {"postgresql": "generate_series(1, 99999) seq", "mysql": MYSQL_SEQUENCE}[dialect]
    database = create_database(dialect, f"CREATE TABLE t AS SELECT CONCAT('row', seq) AS n FROM {rows}")
    with start_proxy(database.server.port, lambda chunk: b"row9000" in chunk) as port:
        url = database.format_url(NO_TLS[dialect], port=port)
        assert_fails("connection to the server was lost", url, database, "--table", "t")


@pytest.mark.parametrize("dialect", SERVERS)
def test_a_killed_server_fails(create_database, dialect):
    database = create_database(dialect)
    arguments = [*COMMAND, database.url, "one.csv", "--query", STALLED_QUERY[dialect]]
    with start_stalled_process(database, arguments) as (process, query_id):
        database.server.crash_and_restart(query_id)
        stdout, stderr = process.communicate(timeout=30)
    assert (process.returncode, stdout) == (2, "")
    assert "connection to the server was lost" in stderr


@pytest.mark.parametrize(
    ("dialect", "statements", "expected_status"),
    [
        *((dialect, "UPDATE b SET v = 'y'; INSERT INTO b VALUES ('z')", "equal") for dialect in SERVERS),
        ("postgresql", "TRUNCATE b", "error"),
    ],
)
def test_a_concurrent_write_does_not_change_the_answer(create_database, dialect, statements, expected_status):
    script = "CREATE TABLE marker (v text); CREATE TABLE b (v text); INSERT INTO b VALUES ('x')"
    database, copy = create_database(dialect, script), create_database("sqlite", script)

    # The list of tables is the first response after the snapshot begins.
    def write_once(chunk):
        if b"marker" in chunk and database.execute("SELECT v FROM b") == ["x"]:
            database.execute(statements)

    with start_proxy(database.server.port, write_once) as port:
        result = compare(database.format_url(NO_TLS[dialect], port=port), copy)
    assert [table["status"] for table in result["tables"]] == [expected_status, "equal"]
    assert database.execute("SELECT v FROM b") != ["x"]


@pytest.mark.parametrize("dialect", SERVERS)
@pytest.mark.parametrize("interface", ["command", "python"])
def test_ctrl_c_cancels_the_query_on_the_server(create_database, dialect, interface):
    database, query = create_database(dialect), STALLED_QUERY[dialect]
    script = f"import bagdiff; bagdiff.diff({database.url!r}, 'one.csv', query={query!r})"
    arguments = [*COMMAND, database.url, "one.csv", "--query", query]
    with start_stalled_process(
        database, [sys.executable, "-c", script] if interface == "python" else arguments
    ) as (
        process,
        _,
    ):
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[0] == ""
    assert process.returncode in (130, -signal.SIGINT)
    assert database.server.list_running_queries("stalled") == []


@pytest.mark.parametrize("dialect", SERVERS)
@pytest.mark.parametrize("sides", [("left", "right"), ("right", "left")])
def test_a_failed_query_cancels_the_other_side(create_database, dialect, sides):
    database, (failing_side, stalled_side) = create_database(dialect), sides
    options = [f"--{failing_side}-query", "SELECT (SELECT 1 UNION SELECT 2) AS n"]
    options += [f"--{stalled_side}-query", STALLED_QUERY[dialect]]
    start = time.monotonic()
    assert_fails("more than", database, database, *options)
    assert time.monotonic() - start < 30, "the command waited for the stalled query"
    assert database.server.list_running_queries("stalled") == []
