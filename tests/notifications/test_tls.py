"""HTTPS goes to the checked address, and still verifies the name in the URL."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from reviewhub.notifications import addresses, transport
from tests.notifications.conftest import Receiver
from tests.support.loopback import serving


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=hooks.test")
    day = timedelta(days=1)
    made = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("hooks.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (file := tmp_path / "hooks.pem").write_bytes(made.public_bytes(pem) + private)
    return file


def test_the_certificate_must_be_trusted_and_match_the_name(certificate, monkeypatch):
    monkeypatch.setattr(addresses, "resolve", lambda target: ["127.0.0.1"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with serving(receiver := Receiver(), tls) as url:
        port = url.rpartition(":")[2]
        with pytest.raises(ssl.SSLCertVerificationError):
            transport.post(f"https://hooks.test:{port}", "{}", {})
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(ssl.SSLCertVerificationError):
            transport.post(f"https://other.test:{port}", "{}", {})
        assert transport.post(f"https://hooks.test:{port}", "{}", {}).status == 200
    assert [sent.headers["Host"] for sent in receiver.received] == [f"hooks.test:{port}"]
