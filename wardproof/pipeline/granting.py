"""Find out, before any run, whether the engine has the GPUs and runtime that were granted."""

from wardproof.catalog.session import POLICY_FILE, Session
from wardproof.pipeline.own_images import base_id
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.grants import check_grants


def check_granted(session: Session, *, serving: bool = False) -> None:
    """`serving` also asks whether a relay can reach a server under that runtime."""
    if not (session.policy.gpus or session.policy.runtime):
        return
    workspace, engine = session.workspace, session.engine
    base = base_id(session)
    with workspace.owner("containers", engine.sweep) as owner:
        sandbox = DockerSandbox(engine, base, base, session.policy, owner)
        check_grants(sandbox, str(session.root / POLICY_FILE), serving=serving)
