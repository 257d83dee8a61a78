"""The IDs of wardproof's own images, as a workspace first found or built them."""

from pathlib import Path

from wardproof.store.files import write_atomically


class ImagePins:
    """A file for each image, in the workspace's `images/`."""

    def __init__(self, workspace: Path) -> None:
        self._folder = workspace / "images"

    def get(self, name: str) -> str | None:
        """Return the image ID that is pinned under this name, if one is."""
        path = self._folder / name
        return path.read_text(errors="replace") if path.exists() else None

    def put(self, name: str, image_id: str) -> None:
        """Pin an image ID under this name, in place of any earlier one."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._folder / name, image_id.encode())
