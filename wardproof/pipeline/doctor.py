"""`doctor`: say what is missing on this machine, and how to mend it."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace

from wardproof.catalog import keys
from wardproof.catalog.session import POLICY_FILE, Session
from wardproof.pipeline.own_images import existing_base_id
from wardproof.pipeline.vendors import BUNDLED, list_vendors
from wardproof.reports.signing import PRIVATE_KEY, fingerprint
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.errors import SetupError, WardproofError
from wardproof.schemas.limits import SandboxPolicy
from wardproof.store.files import nearest_existing
from wardproof.vendor_adapters.sandbox import images
from wardproof.vendor_adapters.sandbox.base_image import BASE_IMAGE
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.grants import check_grants
from wardproof.vendor_adapters.sandbox.process import Inputs, Log

_MIN_FREE_BYTES = 2 * 2**30


def run_checks(session: Session) -> Iterator[CheckResult]:
    """Check the workspace, the sandbox policy, the keys, Docker and the images.

    Nothing is changed: a workspace or base image that does not exist yet is no fault.
    """
    yield _run_check(_check_workspace, session)
    yield _run_check(_check_policy, session)
    if key_faults := list(keys.key_faults(session)):
        yield from (CheckResult(False, fault) for fault in key_faults)
    else:
        yield _run_check(_check_signing_key, session)
    engine_result = _run_check(_check_engine, session)
    yield engine_result
    if engine_result.passed:
        yield _run_check(_check_sandbox, session)
        yield _run_check(_check_images, session)


def _run_check(check: Callable[[Session], str], session: Session) -> CheckResult:
    """Run a check, which returns a sentence if it passes and raises an error if it fails."""
    try:
        return CheckResult(True, check(session))
    except WardproofError as error:
        return CheckResult(False, str(error))


def _check_workspace(session: Session) -> str:
    root = session.root
    nearest = nearest_existing(root)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise SetupError(f"The workspace {root} cannot be written. Name another with --workspace.")
    free_bytes = shutil.disk_usage(nearest).free
    if free_bytes < _MIN_FREE_BYTES:
        raise SetupError(f"The disk of {root} has under 2 GB free. Make room, or use another.")
    state = f"holds {len(session.workspace.find('cohort'))} cohorts" if root.exists() else "is new"
    return f"The workspace {root} {state}, with {free_bytes / 2**30:.0f} GB free."


def _check_policy(session: Session) -> str:
    if relaxed := session.policy.relaxations():
        return f"{POLICY_FILE} relaxes the sandbox, and reports will say so: {'; '.join(relaxed)}."
    return "The sandbox policy relaxes nothing."


def _check_signing_key(session: Session) -> str:
    if not (session.keys / PRIVATE_KEY).exists():
        return f"There is no signing key yet. The first report makes one in {session.keys}."
    return (
        f"Reports are signed with the key in {session.keys}: {fingerprint(session.signer.public)}"
    )


def _check_engine(session: Session) -> str:
    try:
        engine = session.engine
    except SetupError as error:
        raise SetupError(f"{error} Until then only the bundled models run, not isolated.") from None
    return f"Docker {engine.version}: {engine.cpus} CPUs, {engine.memory / 2**30:.0f} GB of memory."


def _check_sandbox(session: Session) -> str:
    base = existing_base_id(session)
    if not base:
        return f"{BASE_IMAGE} is not built yet. The first run builds it, offline."
    sandbox = DockerSandbox(session.engine, base, base, SandboxPolicy(), secrets.token_hex())
    copy_script = "open('/output/b', 'w').write(open('/input/a').read())"
    result = sandbox.exchange_files(["python3", "-c", copy_script], Inputs.of({"a": b"1"}), Log())
    if result.files != {"b": b"1"}:
        raise SetupError(f"{BASE_IMAGE} does not run. Rebuild it: `wardproof vendor base-image`.")
    check_grants(replace(sandbox, policy=session.policy), str(session.root / POLICY_FILE))
    return f"A confined container of {BASE_IMAGE} ran and returned a file."


def _check_images(session: Session) -> str:
    vendors = list_vendors(session) if session.root.is_dir() else []
    pinned = [
        vendor for vendor in vendors if vendor.image_id and vendor.manifest.name not in BUNDLED
    ]
    lost = [
        vendor.manifest
        for vendor in pinned
        if not images.has_id(session.engine, str(vendor.image_id))
    ]
    if lost:
        names = ", ".join(f"{manifest.name}@{manifest.version}" for manifest in lost)
        raise SetupError(f"The engine no longer has the image of {names}. Load it again.")
    return f"The engine has the image of every added vendor ({len(pinned)})."
