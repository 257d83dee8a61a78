"""Find or build wardproof's own images.

They are known by the IDs that the workspace has pinned, because anyone can move a tag.
"""

from collections.abc import Callable, Mapping

from wardproof.catalog.session import Session
from wardproof.schemas.base import digest
from wardproof.store.image_pins import ImagePins
from wardproof.vendor_adapters.sandbox import base_image, images

_BASE = "base"


def base_image_id(session: Session) -> str:
    """Return the base image's ID, building the image if the engine has none of ours."""
    return _find_or_make(session, _BASE, lambda: base_image.ensure_base_image(session.engine))


def existing_base_id(session: Session) -> str | None:
    """Return the ID that a run would use, unless it would build one. Nothing is changed."""
    return _find_pinned(session, _BASE) or base_image.find_base_image(session.engine)


def rebuild_base(session: Session) -> str:
    """Build the base image afresh, have this workspace use it, and return its ID."""
    image_id = base_image.build_base_image(session.engine)
    if session.root.is_dir():
        _pin(session, _BASE, image_id)
    return image_id


def bundled_id(session: Session, name: str, files: Mapping[str, bytes]) -> str:
    """Return the ID of the image that has a bundled model's files on the base image."""
    base = base_image_id(session)
    content_hash = digest(base, *files, *(data.decode() for data in files.values()))
    return _find_or_make(
        session,
        f"{name}-{content_hash[:16]}",
        lambda: images.build_bundled(session.engine, name, files, base),
    )


def _find_or_make(session: Session, name: str, make: Callable[[], str]) -> str:
    """Return the ID pinned under this name. If there is none, `make` an image and pin that."""
    with session.workspace.exclusive("images", lambda: None):
        image_id = _find_pinned(session, name)
        if not image_id:
            image_id = make()
            _pin(session, name, image_id)
        return image_id


def _find_pinned(session: Session, name: str) -> str | None:
    """Return the ID pinned under this name, if the engine still has that image."""
    image_id = ImagePins(session.root).get(name)
    return image_id if image_id and images.has_id(session.engine, image_id) else None


def _pin(session: Session, name: str, image_id: str) -> None:
    images.pin(session.engine, image_id)
    ImagePins(session.root).put(name, image_id)
