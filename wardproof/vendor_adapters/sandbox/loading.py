"""Load a vendor's archive, without letting it take a name from another image."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from docker.errors import NotFound

from wardproof.schemas.errors import InputError
from wardproof.vendor_adapters.sandbox import images
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors
from wardproof.vendor_adapters.sandbox.image_archives import REMEDY, read_archive, short_name

# The last is an image's ID, which an engine may look up as a name.
_RESERVED_NAME = re.compile(r"(.*/)?wardproof-(base|pinned|reference)[:@]|sha256:")


def load_archive(engine: Engine, path: Path, earlier_versions: Collection[str] = ()) -> str:
    """Load a `docker save` archive of one image, and return its reference.

    A name may move only from `earlier_versions`: the IDs of the same vendor's images.
    """
    archive = read_archive(path)
    built = images.platform_of({"Os": archive.system, "Architecture": archive.cpu})
    images.check_platform(engine, built, path)
    if reserved := set(filter(_RESERVED_NAME.match, archive.names)):
        raise _name_taken_error(path, min(reserved))
    before = _names_in_use(engine)
    protected = {
        name: image_id for name, image_id in before.items() if image_id not in earlier_versions
    }
    for name in sorted(archive.names & protected.keys()):
        existing = images.inspect(engine, protected[name])
        if existing and existing["RootFS"].get("Layers") != archive.layers:
            raise _name_taken_error(path, name)
        # It may be the same image again, but only the engine can tell which ID it will give it.
        images.pin(engine, protected[name])

    with engine_errors(), path.open("rb") as file:
        messages = list(engine.api.load_image(file, quiet=True))
    output = "".join(message.get("stream", "") for message in messages)
    loaded_names = {
        short_name(name) for name in re.findall(r"^Loaded image: (\S+)", output, flags=re.MULTILINE)
    }
    after = _names_in_use(engine)
    moved = {
        name
        for name in loaded_names | archive.names
        if name in protected and after.get(name) != protected[name]
    }
    if taken := moved | set(filter(_RESERVED_NAME.match, loaded_names)):
        _restore(engine, taken, before)
        raise _name_taken_error(path, min(taken))
    errors = [str(message["error"]) for message in messages if "error" in message]
    loaded = re.search(r"^Loaded image(?: ID)?: (\S+)", output, flags=re.MULTILINE)
    if errors or not loaded:
        reason = errors[0] if errors else output
        raise InputError(f"{path}: Docker could not load it ({reason.strip()}). {REMEDY}")
    return loaded[1]


def _names_in_use(engine: Engine) -> dict[str, str]:
    """Return the ID of the image that each name stands for."""
    with engine_errors():
        listed = engine.api.images()
    return {
        short_name(name): image["Id"] for image in listed for name in image.get("RepoTags") or ()
    }


def _restore(engine: Engine, names: Collection[str], before: Mapping[str, str]) -> None:
    """Give these names back to the images that had them before, or remove them."""
    with engine_errors():
        for name in names:
            with suppress(NotFound):
                engine.api.remove_image(name, force=True)
            if name in before:
                engine.api.tag(before[name], *name.rsplit(":", 1))


def _name_taken_error(path: Path, name: str) -> InputError:
    if _RESERVED_NAME.match(name):
        return InputError(
            f"{path} would replace one of wardproof's own images, as it has the name "
            f"{name[:100]!a}. Ask the vendor to save it under a name of their own."
        )
    return InputError(
        f"{path} would take the name {name[:100]!a} from another image in the Docker engine. Ask "
        "the vendor to save it under a new name. If the other image is an older build of the same "
        "model, remove its name with `docker rmi` instead."
    )
