"""A DICOM C-STORE receiver that accepts only named senders, and keeps nothing itself."""

import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any, NamedTuple

from pydicom import uid
from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from wardproof.cohort.ct.reading import Image, read_image
from wardproof.cohort.ct.reasons import Reason
from wardproof.schemas.errors import InputError, SetupError

# The statuses of a C-STORE response.
_STORED = 0x0000
_NOT_AUTHORISED = 0x0124
_OUT_OF_RESOURCES = 0xA700
_NOT_UNDERSTOOD = 0xC000

_UNKNOWN_CALLER = (0x01, 0x01, 0x03)  # rejected for good, by the user, for its calling title
# No lossy syntax is offered, lest a sender compress for the occasion.
_SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
]


class Sender(NamedTuple):
    """A DICOM node, by its AE title and IP address."""

    title: str
    address: str


def parse_sender(text: str) -> Sender:
    """Parse a sender from TITLE@ADDRESS. A title alone is no secret, so both must match."""
    title, _, address = text.rpartition("@")
    with suppress(ValueError):
        address = str(ip_address(address))
        return Sender(validate_title(title), address)
    raise InputError("Give each --sender as its AE title and IP address, such as PACS@10.0.0.5.")


def validate_title(title: str) -> str:
    """Return an AE title without the spaces around it, or raise InputError if it is invalid."""
    title = title.strip()
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title):
        raise InputError("An AE title is 1 to 16 plain characters. Check --title and --sender.")
    return title


@contextmanager
def listening(
    address: tuple[str, int],
    title: str,
    senders: Sequence[Sender],
    keep: Callable[[Image], None],
    heard: Callable[[Sender, bool], None],
) -> Iterator[int]:
    """Receive images in the background while the context is open, and yield the port.

    An image is acknowledged only once `keep` has returned. `heard` is called with each caller, and
    whether it was accepted.
    """
    one_at_a_time = threading.Lock()

    def on_request(event: Any) -> None:
        caller = _caller(event)
        called = event.assoc.requestor.primitive.called_ae_title.strip()
        if caller not in senders:
            event.assoc.acse.send_reject(*_UNKNOWN_CALLER)
            event.assoc.kill()
        heard(caller, caller in senders and called == entity.ae_title)

    def on_store(event: Any) -> int:
        if _caller(event) not in senders:  # pynetdicom accepts a caller if `on_request` fails
            return _NOT_AUTHORISED
        with one_at_a_time:
            image = read_image(event.encoded_dataset())
            if not isinstance(image, Image) or image.header.reason == Reason.DAMAGED:
                return _NOT_UNDERSTOOD  # and not kept, so that a whole copy can follow
            try:
                keep(image)
            except OSError:
                return _OUT_OF_RESOURCES
        return _STORED

    _config.LOG_HANDLER_LEVEL = "none"  # its log lines hold UIDs
    warnings.filterwarnings("ignore", module="pydicom|pynetdicom")  # as do their warnings
    entity = AE(validate_title(title))
    entity.require_called_aet = True
    entity.add_supported_context(uid.CTImageStorage, _SYNTAXES)
    entity.add_supported_context(Verification)
    handlers = [(evt.EVT_REQUESTED, on_request), (evt.EVT_C_STORE, on_store)]
    try:
        server = entity.start_server(address, block=False, evt_handlers=handlers)  # type: ignore[arg-type]
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {address[0]}, port {address[1]}: {error.strerror}. Give another "
            "--port or --host."
        ) from None
    try:
        assert server
        yield server.server_address[1]
    finally:
        entity.shutdown()


def _caller(event: Any) -> Sender:
    requestor = event.assoc.requestor
    return Sender(requestor.primitive.calling_ae_title.strip(), requestor.address)
