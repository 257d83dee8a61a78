"""Find, load, build and pin images. None is ever pulled."""

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from docker.errors import APIError, ImageNotFound

from wardproof.schemas.errors import InputError, SetupError
from wardproof.tables.archives import DAMAGED, WholeHeader, check_end
from wardproof.vendor_adapters.sandbox.base_image import ensure_base_image
from wardproof.vendor_adapters.sandbox.containers import tar_of
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors

_PINNED = "wardproof-pinned"
_BUNDLED = "wardproof-reference"
_OURS = re.compile(rf"(.*/)?(wardproof-base|{_PINNED}|{_BUNDLED}):")
_CPU_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}  # as some builders write them
_MAX_JSON_BYTES = 2**20


def inspect(engine: Engine, reference: str) -> dict[str, Any] | None:
    """Return what the engine knows of a local image, or None if it has no such image."""
    with engine_errors():
        try:
            image = dict(engine.api.inspect_image(reference))
        except APIError as error:
            if isinstance(error, ImageNotFound) or "invalid reference" in str(error.explanation):
                return None
            raise
    return image | {"Config": image["Config"] or {}}


def platform_of(image: Mapping[str, Any]) -> str:
    """Return the system and CPU that an image is built for, such as linux/amd64."""
    return f"{image['Os']}/{_CPU_NAMES.get(image['Architecture'], image['Architecture'])}"


def check_platform(engine: Engine, built: str, source: Path) -> None:
    with engine_errors():
        own = "{Os}/{Arch}".format_map(engine.api.version())
    if built != own:
        raise InputError(
            f"{source}: the image is built for {built[:80]!a}, but this Docker engine runs {own}. "
            f"Ask the vendor for one built with `docker build --platform {own}`."
        )


def pin(engine: Engine, image_id: str) -> None:
    """Tag the image by its ID, so that it stays when the vendor's own tag moves or is removed."""
    with engine_errors():
        engine.api.tag(image_id, _PINNED, image_id.removeprefix("sha256:"))


def load_archive(engine: Engine, path: Path) -> str:
    """Load a `docker save` archive of one image, plain or gzipped, and return its reference."""
    remedy = "Ask the vendor for the output of `docker save` of one image."
    tags, built = _read_archive(path, remedy)
    check_platform(engine, built, path)
    if any(map(_OURS.match, tags)):
        raise InputError(f"{path} would replace one of wardproof's own images. {remedy}")
    with engine_errors(), path.open("rb") as file:
        said = _outcome(engine.api.load_image(file, quiet=True))
    if not (loaded := re.search(r"^Loaded image(?: ID)?: (\S+)", said, flags=re.MULTILINE)):
        raise InputError(f"{path}: Docker could not load it ({said.strip()}). {remedy}")
    return loaded[1]


def build_bundled(engine: Engine, name: str, files: Mapping[str, bytes]) -> str:
    """Return the ID of an image that has these files in its working folder, on the base image."""
    recipe = f"FROM {ensure_base_image(engine)}\nCOPY model /model\nWORKDIR /model\n"
    context = tar_of({"Dockerfile": recipe.encode()} | {f"model/{x}": files[x] for x in files})
    tag = f"{_BUNDLED}:{name}-{hashlib.sha256(context).hexdigest()[:12]}"
    if not (image := inspect(engine, tag)):
        with engine_errors():
            said = _outcome(
                engine.api.build(
                    fileobj=io.BytesIO(context),
                    custom_context=True,
                    tag=tag,
                    network_mode="none",
                    use_config_proxy=False,
                    rm=True,
                    forcerm=True,
                    decode=True,
                )
            )
        if not (image := inspect(engine, tag)):
            raise SetupError(f"Docker could not build {tag}: {said}. Run `wardproof doctor`.")
    return str(image["Id"])


def _read_archive(path: Path, remedy: str) -> tuple[list[str], str]:
    """Return its tags, which Docker would move without asking, and its platform."""

    def read(name: str) -> Any:
        file = tar.extractfile(name)
        return json.loads(file.read(_MAX_JSON_BYTES) if file else b"")

    try:
        with tarfile.open(path, tarinfo=WholeHeader) as tar:
            tar.getmembers()
            check_end(tar)
            if len(images := read("manifest.json")) != 1:
                raise InputError(f"{path} holds {len(images)} images. {remedy}")
            config = read(images[0]["Config"])
        built = {"Os": config.get("os") or "linux", "Architecture": config.get("architecture")}
        return [str(tag) for tag in images[0].get("RepoTags") or ()], platform_of(built)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(
            f"{path}: {error.strerror}. The manifest's archive is a path from its own folder."
        ) from None
    except (*DAMAGED, OSError, KeyError, ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged, or is not an image archive. {remedy}") from None


def _outcome(messages: Iterable[Mapping[str, Any]]) -> str:
    """Return the engine's error if it had one, or else all that it said."""
    said = list(messages)
    errors = [str(message["error"]) for message in said if "error" in message]
    return errors[0] if errors else "".join(message.get("stream", "") for message in said)
