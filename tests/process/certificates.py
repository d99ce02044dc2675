"""A private certificate authority."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        own = self._sign(folder.name, self._key, x509.BasicConstraints(ca=True, path_length=0))
        self.ca_file = self._save("ca.pem", own)

    def issue(self, name, *, into=None):
        """The `cert_file` and `key_file` of a new certificate for 127.0.0.1."""
        key = ec.generate_private_key(ec.SECP256R1())
        address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return {
            "cert_file": self._save(f"{into or name}.pem", self._sign(name, key, address)),
            "key_file": self._save(f"{into or name}.key", private),
        }

    def client(self, identity=None):
        """A context that trusts this authority, and shows `identity` if there is one."""
        return self._context(ssl.PROTOCOL_TLS_CLIENT, identity)

    def server(self, identity):
        """A context that wants a certificate from this authority."""
        return self._context(ssl.PROTOCOL_TLS_SERVER, identity)

    def _context(self, side, identity):
        context = ssl.SSLContext(side)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(self.ca_file)
        if identity:
            context.load_cert_chain(identity["cert_file"], identity["key_file"])
        return context

    def _sign(self, name, key, extension):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={self._folder.name}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(hours=1),
            not_valid_after=now + timedelta(hours=1),
        ).add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)

    def _save(self, name, content):
        path = self._folder / name
        path.write_bytes(content)
        return str(path)


def peer_name(connection):
    return dict(part[0] for part in connection.socket.getpeercert()["subject"])["commonName"]
