"""The errors a user can mend. Each says where and how, and never quotes a patient's data."""


class WardproofError(Exception):
    """Base of every error that wardproof raises on purpose."""


class InputError(WardproofError):
    """A file, name or option that the user gave cannot be used."""


class SetupError(WardproofError):
    """The machine, the Docker engine or the workspace is not ready."""


class NotAllowed(WardproofError):
    """Someone who is signed in to the viewer may not see or do this."""


class SignedOut(NotAllowed):
    """The user never signed in, or was idle for too long."""
