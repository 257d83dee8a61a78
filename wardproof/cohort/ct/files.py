"""The files of a folder or archive. A name could be a patient's, so no error gives one."""

from collections.abc import Iterator
from pathlib import Path

from wardproof.cohort.ct.reading import MAX_FILE_BYTES
from wardproof.files.archives import DAMAGE_ERRORS
from wardproof.files.contents import NestedArchive, contents_of
from wardproof.files.sources import Say, say_nothing
from wardproof.schemas.errors import InputError


def image_files(source: Path, say: Say = say_nothing) -> Iterator[bytes]:
    """Yield each file, whatever it is called. One that is over the limit is cut short."""
    try:
        yield from contents_of(source, MAX_FILE_BYTES, say)
    except NestedArchive:
        raise InputError(
            "The source has an archive inside an archive, whose images would be missed. Unpack "
            "the outer archive."
        ) from None
    except (InputError, NotImplementedError, *DAMAGE_ERRORS):
        raise InputError(
            "An archive of images is damaged, has a password, or holds a link, or the source is "
            "packed or nested beyond the limits. Copy it again, or unpack it."
        ) from None
    except OSError as error:
        reason = error.strerror or "an archive is damaged"
        raise InputError(f"The images cannot be read: {reason}. Check the path.") from None
