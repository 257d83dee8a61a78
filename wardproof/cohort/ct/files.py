"""The files of a folder or archive. A name could be a patient's, so no error gives one."""

from collections.abc import Iterator
from pathlib import Path

from wardproof.cohort.ct.reading import MAX_FILE_BYTES
from wardproof.schemas.errors import InputError
from wardproof.tables import sources


def contents(source: Path) -> Iterator[bytes]:
    """Yield each file, whatever it is called. One that is over the limit is cut short."""
    try:
        for path in sources.files_under(source):
            if not path.name.lower().endswith(sources.ARCHIVES):
                if path.is_file() or not path.exists():  # a pipe would never end
                    with path.open("rb") as file:
                        yield sources.at_most(file, MAX_FILE_BYTES)
                continue
            for _, member in sources.members(path, ("",)):
                yield sources.at_most(member, MAX_FILE_BYTES)
    except (InputError, NotImplementedError, *sources.DAMAGED):
        raise InputError(
            "An archive of images is damaged, has a password, or holds a link. Copy it again, or "
            "unpack it."
        ) from None
    except OSError as error:
        reason = error.strerror or "an archive is damaged"
        raise InputError(f"The images cannot be read: {reason}. Check the path.") from None
