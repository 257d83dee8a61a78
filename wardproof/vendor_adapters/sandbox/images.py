"""Find, build and pin images. None is ever pulled."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from docker.errors import APIError, ImageNotFound

from wardproof.schemas.errors import InputError, SetupError
from wardproof.vendor_adapters.sandbox.base_image import ensure_base_image
from wardproof.vendor_adapters.sandbox.containers import tar_of
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors

_PINNED = "wardproof-pinned"
_BUNDLED = "wardproof-reference"
_CPU_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}  # as some builders write them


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


def has_id(engine: Engine, image_id: str) -> bool:
    """Return whether the engine has an image with this very ID, and not merely one so named."""
    return (inspect(engine, image_id) or {}).get("Id") == image_id


def platform_of(image: Mapping[str, Any]) -> str:
    """Return the system and CPU that an image is built for, such as linux/amd64."""
    return f"{image['Os']}/{_CPU_NAMES.get(image['Architecture'], image['Architecture'])}"


def check_platform(engine: Engine, built: str, source: Path) -> None:
    """Raise unless the engine runs the platform that the image in `source` is `built` for."""
    with engine_errors():
        platform = "{Os}/{Arch}".format_map(engine.api.version())
    if built != platform:
        raise InputError(
            f"{source}: the image is built for {built[:80]!a}, but this Docker engine runs "
            f"{platform}. Ask the vendor for one built with `docker build --platform {platform}`."
        )


def pin(engine: Engine, image_id: str) -> None:
    """Tag the image by its ID, so that it stays when the vendor's own tag moves or is removed."""
    with engine_errors():
        engine.api.tag(image_id, _PINNED, image_id.removeprefix("sha256:"))


def build_bundled(
    engine: Engine, name: str, files: Mapping[str, bytes], base: str | None = None
) -> str:
    """Return the ID of an image that has these files in its working folder, on the base image.

    The ID is the builder's own word, whose cache makes a repeat quick. No tag is trusted.
    """
    recipe = f"FROM {base or ensure_base_image(engine)}\nCOPY model /model\nWORKDIR /model\n"
    model_files = {f"model/{path}": data for path, data in files.items()}
    context = tar_of({"Dockerfile": recipe.encode()} | model_files)
    tag = f"{_BUNDLED}:{name}-{hashlib.sha256(context).hexdigest()[:12]}"
    with engine_errors():
        messages = list(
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
    errors = [message["error"] for message in messages if "error" in message]
    built = [message["aux"]["ID"] for message in messages if "ID" in message.get("aux", ())]
    if errors or not built:
        reason = errors[0] if errors else "it named no image"
        raise SetupError(f"Docker could not build {tag}: {reason}. Run `wardproof doctor`.")
    return str(built[-1])
