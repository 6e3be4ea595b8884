import hashlib
import ssl
import subprocess
from types import SimpleNamespace

import pytest

CSV = b"question,answer\na,1\n"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem", folder / "key.pem"


@pytest.fixture
def site(serve, certificate, monkeypatch):
    """Serves `response` to a request that carries the signature."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site = SimpleNamespace(response=(200, {}, CSV))
    origin = serve(lambda request: site.response if "sig=SECRET" in request.path else (403, {}, b""), tls)
    site.uri = f"{origin}/my data.csv?sig=SECRET"
    return site


@pytest.mark.parametrize(
    ("headers", "pin"),
    [
        ({"ETag": '"v1"'}, "etag:v1"),
        ({"ETag": 'W/"v1"'}, "sha256:" + hashlib.sha256(CSV).hexdigest()),
        ({}, "sha256:" + hashlib.sha256(CSV).hexdigest()),
    ],
)
def test_a_file_is_pinned_to_a_strong_etag_or_its_hash(importer, site, headers, pin):
    site.response = (200, headers, CSV)
    resolved = importer.resolve("Dataset", site.uri)
    assert importer.pinned(resolved)["files"] == [{"name": "my data.csv", "pin": pin}]
    assert "SECRET" not in str(importer.pinned(resolved))
    assert importer.problems(importer.read("Dataset", resolved)) == [{"question": "a", "answer": "1"}]
    site.response = (200, {"ETag": '"v2"'}, CSV + b"b,2\n")
    assert "my data.csv has changed" in importer.refusal(importer.read("Dataset", resolved))


@pytest.mark.parametrize(
    ("response", "outcome", "expected"),
    [
        ((404, {}, b""), "rejected", "status 404"),
        ((403, {}, b""), "rejected", "a signed one that has not expired"),
        ((503, {}, b""), "crashed", "status 503"),
        ((200, {"ETag": '"v1"', "Content-Length": 999}, CSV), "crashed", "cannot be downloaded"),
        ((200, {}, CSV + b"b\n"), "rejected", "my data.csv, line 3"),
    ],
)
def test_failures_never_show_the_query(importer, site, caplog, response, outcome, expected):
    site.response = response
    result = importer.dataset(site.uri)
    assert result.outcome == outcome and expected in result.message
    assert "SECRET" not in result.message + caplog.text


def test_a_redirect_cannot_leave_tls(importer, site, serve):
    site.response = (302, {"Location": serve(lambda _: (200, {}, CSV)) + "/a.csv"}, b"")
    assert "does not lead to an https:// address" in importer.refusal(importer.dataset(site.uri))


def test_an_unknown_certificate_is_refused(importer, site, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    result = importer.dataset(site.uri)
    assert result.outcome == "failed" and "certificate that is not trusted" in result.message


def test_a_model_cannot_come_from_one_address(importer, site):
    message = importer.refusal(importer.model(site.uri))
    assert "a model is a folder" in message and "SECRET" not in message
