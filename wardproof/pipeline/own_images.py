"""wardproof's own images, by the IDs that the workspace has pinned. Anyone can move a tag."""

from collections.abc import Callable, Mapping

from wardproof.catalog.session import Session
from wardproof.schemas.base import digest
from wardproof.store.image_pins import ImagePins
from wardproof.vendor_adapters.sandbox import base_image, images

_BASE = "base"


def base_id(session: Session) -> str:
    """Return the base image's ID, building the image if the engine has none of ours."""
    return _pinned(session, _BASE, lambda: base_image.ensure_base_image(session.engine))


def existing_base_id(session: Session) -> str | None:
    """Return the ID that a run would use, unless it would build one. Nothing is changed."""
    return _held(session, _BASE) or base_image.find_base_image(session.engine)


def rebuild_base(session: Session) -> str:
    """Build the base image afresh, have this workspace use it, and return its ID."""
    image_id = base_image.build_base_image(session.engine)
    if session.root.is_dir():
        _pin(session, _BASE, image_id)
    return image_id


def bundled_id(session: Session, name: str, files: Mapping[str, bytes]) -> str:
    """Return the ID of the image that has a bundled model's files on the base image."""
    base = base_id(session)
    content = digest(base, *files, *(data.decode() for data in files.values()))
    return _pinned(
        session,
        f"{name}-{content[:16]}",
        lambda: images.build_bundled(session.engine, name, files, base),
    )


def _pinned(session: Session, name: str, make: Callable[[], str]) -> str:
    with session.workspace.exclusive("images", lambda: None):
        if not (image_id := _held(session, name)):
            _pin(session, name, image_id := make())
        return image_id


def _held(session: Session, name: str) -> str | None:
    image_id = ImagePins(session.root).get(name)
    return image_id if image_id and images.has_id(session.engine, image_id) else None


def _pin(session: Session, name: str, image_id: str) -> None:
    images.pin(session.engine, image_id)
    ImagePins(session.root).put(name, image_id)
