"""Object stores and web servers, all on loopback: moto for S3, and a server that injects faults."""

import base64
import gzip
import hashlib
import importlib.util
import io
import ipaddress
import json
import logging
import os
import re
import signal
import ssl
import subprocess
import sys
import threading
import urllib.request
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import bagdiff

SECRET = "s3cr3t"
BLOCK_BYTES = 4 << 20
# Two blocks and part of a third.
LARGE_TEXT = b"".join(b"%04d%s\n" % (index, b"x" * 995) for index in range(9000))


def run_command(*arguments):
    process = subprocess.run(
        [sys.executable, "-m", "bagdiff", *arguments], capture_output=True, encoding="utf-8", timeout=60
    )
    assert SECRET not in process.stdout + process.stderr
    return process


def assert_fails(url, fragment):
    process = run_command(url, url)
    assert (process.returncode, process.stdout) == (2, "")
    assert fragment in process.stderr


def encode_parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    for name in filter(re.compile(r"(?i)AWS_|AZURE_|GOOGLE_|.*_PROXY$").match, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("id\n1\n2\n")


@pytest.fixture(scope="module")
def s3_endpoint():
    if not all(map(importlib.util.find_spec, ["moto", "flask", "flask_cors"])):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the S3 server needs moto and Flask")
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def upload(s3_endpoint, isolate_environment, monkeypatch):
    """Returns a function that stores objects in the empty bucket `lake`."""
    import boto3

    # Short pages make every listing a paged one.
    environment = {"AWS_ENDPOINT_URL": s3_endpoint, "MOTO_S3_DEFAULT_MAX_KEYS": "3"}
    for name, value in {**environment, "AWS_ACCESS_KEY_ID": SECRET, "AWS_SECRET_ACCESS_KEY": SECRET}.items():
        monkeypatch.setenv(name, value)
    urllib.request.urlopen(f"{s3_endpoint}/moto-api/reset", b"")
    client = boto3.client("s3", "us-east-1", None, False, None, s3_endpoint, SECRET, SECRET)
    client.create_bucket(Bucket="lake")

    def upload_objects(objects):
        for key, content in objects.items():
            client.put_object(Bucket="lake", Key=key, Body=content)

    return upload_objects


def test_objects_are_read_in_every_format(upload):
    objects = {
        "a b+c%20#?.csv": b"id\n2\n1\n",
        "a.csv.gz": gzip.compress(b"id\n2\n1\n"),
        "a.jsonl": b'{"id":2}\n{"id":1}\n',
        "a.parquet": encode_parquet(id=[2, 1]),
    }
    upload({**objects, "empty.txt": b"", "large.txt": LARGE_TEXT})
    for key in objects:
        bagdiff.assert_equal(f"s3://lake/{key}", "a.csv")
    assert bagdiff.diff("s3://lake/empty.txt", ["a"]).summary.only_right == 1
    Path("large.txt").write_bytes(LARGE_TEXT[1000:4194000] + LARGE_TEXT[4195000:])
    for memory in "32M", "1G":
        result = bagdiff.diff("s3://lake/large.txt", "large.txt", memory=memory)
        assert [line[:4] for line in result.only_left] == ["0000", "4194"]


def test_a_prefix_follows_the_rules_of_a_directory(upload):
    shards = {f"t/day={day}/part-{day}.parquet": encode_parquet(id=[day]) for day in range(10)}
    upload({**shards, "t/": b"", "t/day=1/": b"", "t/_SUCCESS": b"", "t2/part-0.parquet": b"other"})
    expected = pa.table({"id": range(10), "day": range(10)})
    for url in "s3://lake/t", "s3://lake/t/", "s3://lake/t/*/*.parquet", "s3://lake/t/day=?":
        bagdiff.assert_equal(url, expected)
    bagdiff.assert_equal("s3://lake/t/day=[01]/*", expected.slice(0, 2))
    upload(
        {"t/_late.parquet": encode_parquet(id=[1]), "ice/metadata/1.metadata.json": b"{}", "ice/data/0": b"1"}
    )
    for path, fragment in [("t", "may hold data"), ("ice", "Iceberg"), ("ice/data", "Iceberg")]:
        with pytest.raises(bagdiff.Error, match=fragment):
            bagdiff.diff(f"s3://lake/{path}", expected)


def test_a_remote_delta_table_is_read_from_its_log(upload):
    expected = pa.table({"id": [1, 2, 3], "part": ["a b", "a%", "a%"]})
    write_deltalake("t", expected, partition_by="part")
    DeltaTable("t").create_checkpoint()
    DeltaTable("t").delete("id = 3")
    upload({f"shop/{path}": path.read_bytes() for path in Path("t").rglob("*") if path.is_file()})
    bagdiff.assert_equal("s3://lake/shop/t", expected.slice(0, 2))
    bagdiff.assert_equal("s3://lake/shop/t/", expected, left_table_version=0)
    for url in "s3://lake/shop", "s3://lake/shop/t/part=a%25", "s3://lake/shop/t/*/*.parquet":
        with pytest.raises(bagdiff.Error, match="s3://lake/shop/t is a Delta Lake table"):
            bagdiff.diff(url, expected)


def test_a_prefix_and_a_directory_compare_as_collections(upload):
    write_deltalake("old/Orders", pa.table({"id": [1, 2]}))
    Path("old/users_2027-01-01.csv").write_text("id\n1\n")
    upload({str(path): path.read_bytes() for path in Path("old").rglob("*") if path.is_file()})
    Path("new").mkdir()
    for name in "orders", "users", "zones":
        Path(f"new/{name}.csv").write_text("id\n1\n2\n")
    tables = json.loads(run_command("s3://lake/old", "new", "--format", "json").stdout)["tables"]
    statuses = {table["name"]: table["status"] for table in tables}
    assert statuses == {"orders": "equal", "users": "different", "zones": "only_right"}


def test_a_missing_object_and_a_wrong_key_are_errors(upload, s3_endpoint):
    upload({"a.csv": b"id\n1\n", "empty/": b""})
    assert_fails("s3://lake/b.csv", "no object has this name or this prefix")
    assert_fails("s3://lake/empty/", "no object has this name or this prefix")
    assert_fails("s3://lake/*.tsv", "no file has this name or matches it")
    assert_fails("s3://other/a.csv", "NoSuchBucket")
    assert_fails(f"s3://key:{SECRET}@lake/a.csv", "must have no credentials")

    def set_unauthenticated_request_count(count):
        request = urllib.request.Request(
            f"{s3_endpoint}/moto-api/reset-auth", count, {"Content-Type": "text/plain"}
        )
        urllib.request.urlopen(request)

    set_unauthenticated_request_count(b"0")
    try:
        assert_fails("s3://lake/a.csv", "access is denied (HTTP 403 Forbidden, InvalidAccessKeyId)")
    finally:
        set_unauthenticated_request_count(b"inf")


class FileHandler(BaseHTTPRequestHandler):
    """Serves `server.files` at `/lake/NAME`, and lists them as Azure or Google Cloud Storage does."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def respond(self, status, body=b"", **headers):
        self.send_response(status)
        framing = (
            {"Transfer-Encoding": "chunked"} if self.server.is_chunked else {"Content-Length": len(body)}
        )
        for name, value in {**framing, **headers, "Last-Modified": formatdate(0, usegmt=True)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body) if self.server.is_chunked else body
        if len(body) > 1 and self.server.truncated_count:
            self.server.truncated_count -= 1
            body, self.close_connection = body[: len(body) // 2], True
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def format_listing(self, query):
        files = [item for item in self.server.files.items() if item[0].startswith(query["prefix"][0])]
        if "comp" in query:
            template = (
                "<Blob><Name>{}</Name><Properties><Content-Length>{}</Content-Length><Etag>{}</Etag>"
                f"<Last-Modified>{formatdate(0, usegmt=True)}</Last-Modified>"
                "<Content-Type>text/csv</Content-Type></Properties></Blob>"
            )
        else:
            template = (
                "<Contents><Key>{}</Key><Size>{}</Size><ETag>{}</ETag>"
                "<LastModified>1970-01-01T00:00:00Z</LastModified></Contents>"
            )
        entries = "".join(
            template.format(name, len(data), hashlib.md5(data).hexdigest()) for name, data in files
        )
        return (
            f"<Results><Blobs>{entries}</Blobs></Results>"
            if "comp" in query
            else f"<Results>{entries}</Results>"
        )

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.requests.append(self)
        if status := server.on_request(self):
            return self.respond(status, f"<Error>{self.path} {self.headers}</Error>".encode())
        if "prefix" in (query := parse_qs(url.query)):
            return self.respond(200, self.format_listing(query).encode())
        if (content := server.files.get(unquote(url.path).removeprefix("/lake/"))) is None:
            return self.respond(404, self.path.encode())
        tag = hashlib.md5(content).hexdigest()
        if not server.has_ranges:
            return self.respond(200, content)
        if server.checks_condition and self.headers.get("If-Match", tag).strip('"') != tag:
            return self.respond(412)
        if "Range" not in self.headers:
            return self.respond(200, content, ETag=f'"{tag}"')
        start, _, end = self.headers["Range"].removeprefix("bytes=").partition("-")
        part = content[int(start) : int(end) + 1]
        content_range = f"bytes {start}-{int(start) + len(part) - 1}/{len(content)}"
        self.respond(206, part, ETag=f'"{tag}"', Content_Range=content_range)

    do_HEAD = do_GET


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), FileHandler) as server:
        server.files, server.requests = {"a.csv": b"id\n2\n1\n", "large.txt": LARGE_TEXT}, []
        server.has_ranges, server.checks_condition, server.is_chunked = True, True, False
        server.truncated_count, server.on_request, server.handle_error = 0, lambda _: None, lambda *_: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("has_ranges, is_chunked", [(True, False), (False, False), (False, True)])
def test_a_web_file_is_read_with_or_without_ranges(server, has_ranges, is_chunked):
    server.has_ranges, server.is_chunked = has_ranges, is_chunked
    server.files["a.parquet"] = encode_parquet(id=[1, 2])
    for name in "a.csv", "a.parquet":
        bagdiff.assert_equal(f"{server.url}/lake/{name}?signature={SECRET}", "a.csv")
    assert all(request.path.endswith(SECRET) and request.command == "GET" for request in server.requests)
    server.truncated_count = 99
    assert_fails(f"{server.url}/lake/large.txt?signature={SECRET}", "the download was cut short")


def test_each_block_is_downloaded_once_and_concurrently(server):
    barrier = threading.Barrier(3, timeout=20)
    server.on_request = lambda request: "If-Match" in request.headers and barrier.wait() < 0
    assert bagdiff.diff(f"{server.url}/lake/large.txt", ["a"]).summary.only_left == 9000
    starts = [int(re.findall(r"\d+", request.headers["Range"])[0]) for request in server.requests[1:]]
    assert sorted(starts) == [0, BLOCK_BYTES, 2 * BLOCK_BYTES]


def test_transient_failures_are_retried(server):
    server.on_request = lambda _: 503 if len(server.requests) in (1, 3) else None
    server.truncated_count = 3
    bagdiff.assert_equal(f"{server.url}/lake/a.csv", "a.csv")
    assert server.truncated_count == 0


@pytest.mark.parametrize("checks_condition", [True, False])
def test_an_object_that_changes_during_the_run_is_an_error(server, checks_condition):
    def change_last_block(request):
        if request.headers["Range"].startswith(f"bytes={2 * BLOCK_BYTES}"):
            server.files["large.txt"] = LARGE_TEXT.replace(b"8999", b"9000")

    server.on_request, server.checks_condition = change_last_block, checks_condition
    with pytest.raises((bagdiff.Error, OSError), match="changed while it was being read"):
        bagdiff.diff(f"{server.url}/lake/large.txt", ["a"])


def test_no_output_has_a_credential(server):
    url = f"{server.url}/lake/a.csv?signature={SECRET}"
    Path("a.csv").write_text("id\n1\n3\n")
    for options in [], ["--format", "json"], ["--summary"], ["--report", "r.html"]:
        assert run_command(url, "a.csv", *options).returncode == 1
    assert SECRET not in Path("r.html").read_text("utf-8")
    assert run_command(url.replace("//", f"//ana:{SECRET}@"), "a.csv").returncode == 1
    assert server.requests[-1].headers["Authorization"].split()[1] == base64.b64encode(b"ana:s3cr3t").decode()
    assert_fails(url.replace("a.csv", "b.csv"), "b.csv: it does not exist (HTTP 404 Not Found)")
    server.on_request = lambda _: 403
    assert_fails(url, "access is denied")


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_other_clouds_use_their_environment_variables(server, monkeypatch, scheme):
    monkeypatch.setenv("GOOGLE_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_BEARER_TOKEN", SECRET)
    monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "account")
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", f"sig={SECRET}")
    server.files |= {"t/0.csv": b"id\n1\n", "t/1.csv": b"id\n2\n"}
    for path in "a.csv", "t":
        bagdiff.assert_equal(f"{scheme}://lake/{path}", "a.csv")
    assert all(SECRET in request.path + str(request.headers) for request in server.requests)
    server.on_request = lambda request: server.files.update(
        {"t/2.csv": b"id\n3\n"} if "1.csv" in unquote(request.path) else {}
    )
    assert_fails(f"{scheme}://lake/t", "changed while it was being read")
    server.on_request = lambda _: 400
    assert_fails(f"{scheme}://lake/t", "the server answered HTTP 400 Bad Request")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux takes its roots from SSL_CERT_FILE")
def test_https_verifies_the_certificate(server, monkeypatch):
    x509 = pytest.importorskip("cryptography.x509")
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=t"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, key_format = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    Path("root.pem").write_bytes(certificate.public_bytes(pem))
    Path("key.pem").write_bytes(key.private_bytes(pem, key_format, serialization.NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("root.pem", "key.pem")
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), None)

    url = f"https://127.0.0.1:{server.server_port}/lake/a.csv?signature={SECRET}"
    assert_fails(url, "certificate")
    monkeypatch.setenv("SSL_CERT_FILE", "root.pem")
    assert run_command(url, "a.csv").returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_an_interrupt_cancels_a_stalled_download(server):
    is_stalled, is_finished = threading.Event(), threading.Event()
    server.on_request = lambda request: (
        "If-Match" in request.headers and (is_stalled.set() or is_finished.wait())
    )
    script = f"import bagdiff; bagdiff.diff('{server.url}/lake/a.csv', 'a.csv')"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        try:
            assert is_stalled.wait(30)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=10)[1]
        finally:
            is_finished.set()
            process.kill()
