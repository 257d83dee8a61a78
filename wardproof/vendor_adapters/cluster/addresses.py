"""The scheduler's address, and a first contact that can say why it failed."""

import ipaddress
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from wardproof.schemas.errors import InputError, SetupError
from wardproof.vendor_adapters.cluster import certificates

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Address:
    """Where a scheduler or a worker listens. As text, it is what Dask expects."""

    ip: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.ip}]" if ":" in self.ip else self.ip
        return f"tls://{host}:{self.port}"


def resolve(text: str) -> Address:
    """Parse `tls://HOST:PORT` and look up its host, preferring IPv4."""
    host = port = None
    with suppress(ValueError):
        parts = urlsplit(text)
        if text == f"tls://{parts.netloc}" and "@" not in text:
            host, port = parts.hostname, parts.port
    if not host or port is None:
        raise InputError(
            f"{text} is not of the form tls://HOST:PORT. Patient data goes to a cluster only over "
            "TLS. Give the address that `wardproof cluster scheduler` prints."
        )
    try:
        entries = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"No host is named {host}. Check it, or give its IP address.") from None
    ipv4 = [entry for entry in entries if entry[0] == socket.AF_INET]
    *_, socket_address = (ipv4 or entries)[0]
    ip = str(socket_address[0])
    if ipaddress.ip_address(ip).is_unspecified:  # Dask would probe an outside host to choose
        raise InputError(f"{text} means every interface. Give the scheduler's address on one.")
    return Address(ip, port)


def probe_tls(scheduler: Address, folder: Path, role: certificates.Role) -> str:
    """Return this machine's IP address on the way to a scheduler that accepts its certificate."""
    ca_file, pem_file = certificates.find(folder, role)
    context = ssl.create_default_context(cafile=ca_file)
    context.check_hostname = False  # the authority vouches for this cluster's machines alone
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(pem_file)
    try:
        with (
            socket.create_connection((scheduler.ip, scheduler.port), CONNECT_SECONDS) as plain,
            context.wrap_socket(plain) as secure,
        ):
            if not secure.recv(1):  # Dask speaks first, once it has accepted the certificate
                raise ConnectionResetError
            return str(secure.getsockname()[0])
    except ssl.SSLCertVerificationError as error:
        raise SetupError(
            f"The scheduler at {scheduler} has a certificate that {ca_file} does not vouch for "
            f"({error.verify_message}). Give every machine files from one `wardproof cluster init`."
        ) from None
    except (ssl.SSLError, ConnectionResetError):
        raise SetupError(
            f"What listens at {scheduler} refused the certificate in {pem_file}, or does not speak "
            "TLS. Check the address, and give every machine files from one "
            "`wardproof cluster init`."
        ) from None
    except OSError as error:
        raise SetupError(
            f"No scheduler answers at {scheduler} ({error.strerror or error}). Start it with "
            "`wardproof cluster scheduler`, and check the firewall."
        ) from None
