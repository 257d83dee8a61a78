"""A cluster's own certificate authority, and a certificate for each role."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from wardproof.schemas.errors import InputError, SetupError

Role = Literal["scheduler", "worker", "client"]
VALID_FOR = timedelta(days=730)
_BOTH_ENDS = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
_USES = {"scheduler": _BOTH_ENDS, "worker": _BOTH_ENDS, "client": _BOTH_ENDS[1:]}


def create(folder: Path, now: datetime) -> None:
    """Write a new authority's certificate, and a certificate and key for each role.

    The authority's key is never stored, so nobody can issue a further certificate.
    """
    if any(folder.glob("*.pem")):
        raise InputError(
            f"{folder} already holds a cluster's certificates. To replace them, remove that "
            "folder, repeat the command, and copy the new files to every machine."
        )
    authority = ec.generate_private_key(ec.SECP256R1())
    issuer = _name(f"authority {os.urandom(8).hex()}")

    def issue(name: x509.Name, key: ec.EllipticCurvePrivateKey, use: x509.ExtensionType) -> bytes:
        builder = x509.CertificateBuilder(
            issuer_name=issuer,
            subject_name=name,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        builder = builder.not_valid_before(now - timedelta(days=1))  # clocks differ
        builder = builder.not_valid_after(now + VALID_FOR).add_extension(use, critical=True)
        return builder.sign(authority, hashes.SHA256()).public_bytes(Encoding.PEM)

    files = {"ca": issue(issuer, authority, x509.BasicConstraints(ca=True, path_length=0))}
    for role, uses in _USES.items():
        key = ec.generate_private_key(ec.SECP256R1())
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        files[role] = issue(_name(role), key, x509.ExtendedKeyUsage(uses)) + secret
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    for name, data in files.items():
        path = folder / f"{name}.pem"
        path.touch(mode=0o600, exist_ok=False)
        path.write_bytes(data)


def find(folder: Path, role: Role) -> tuple[Path, Path]:
    """Return the authority's certificate, and the file with this role's certificate and key."""
    authority_file = folder / "ca.pem"
    role_file = folder / f"{role}.pem"
    remedy = f"Copy ca.pem and {role}.pem there from where `wardproof cluster init` was run."
    try:
        authority = x509.load_pem_x509_certificate(authority_file.read_bytes())
        certificate = x509.load_pem_x509_certificate(role_file.read_bytes())
        certificate.verify_directly_issued_by(authority)
        load_pem_private_key(role_file.read_bytes(), password=None)
    except FileNotFoundError as error:
        raise SetupError(f"{error.filename} is missing. {remedy}") from None
    except (ValueError, TypeError, InvalidSignature):
        raise SetupError(
            f"The certificates in {folder} are damaged, or are from two clusters. {remedy}"
        ) from None
    if not certificate.not_valid_before_utc < datetime.now(UTC) < certificate.not_valid_after_utc:
        raise SetupError(
            f"{role_file} is valid only from {certificate.not_valid_before_utc:%Y-%m-%d} to "
            f"{certificate.not_valid_after_utc:%Y-%m-%d}. Check this machine's clock, or make new "
            "certificates with `wardproof cluster init`."
        )
    if role_file.stat().st_mode & 0o077:
        raise SetupError(f"Other users can read the key in {role_file}. Run `chmod 600` on it.")
    return authority_file, role_file


def _name(role: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"wardproof cluster {role}")])
