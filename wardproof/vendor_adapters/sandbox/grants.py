"""Try the operator's GPUs and runtime on our own image, so that no vendor is blamed for them."""

from dataclasses import replace

from docker.errors import APIError

from wardproof.schemas.errors import SetupError
from wardproof.schemas.faults import VendorFault
from wardproof.schemas.limits import Limits
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.engine import engine_errors
from wardproof.vendor_adapters.sandbox.process import Log

_TRIAL_LIMITS = Limits(cpus=1, memory=2**29, stall=30, timeout=120)
_PORT = 8080
_SERVER = ("python3", "-m", "http.server", "--bind", "127.0.0.1", "--directory", "/tmp", str(_PORT))


def check_grants(sandbox: DockerSandbox, source: str, *, serving: bool = False) -> None:
    """Raise unless the engine can give what the policy in the file `source` grants."""
    policy = sandbox.policy.model_copy(update={"limits": _TRIAL_LIMITS})
    trial = replace(sandbox, image_id=sandbox.holder_image, policy=policy)
    if runtime := policy.runtime:
        with engine_errors():
            known = sorted(sandbox.engine.api.info()["Runtimes"])
        if runtime not in known:
            raise SetupError(
                f"{source}: runtime is {runtime}, but the Docker engine has only "
                f"{', '.join(known)}. Register it in the engine's daemon.json, or remove that line."
            )
        without_gpus = replace(trial, policy=policy.model_copy(update={"gpus": 0}))
        if reason := _try_container(without_gpus):
            raise SetupError(
                f"{source}: runtime is {runtime}, but no container runs under it ({reason}). "
                "Mend its installation, or remove that line."
            )
    reason = _try_container(trial) if policy.gpus else None
    if reason:
        raise SetupError(
            f"{source}: gpus is set, but the Docker engine cannot give them ({reason}). Install "
            "the driver and the NVIDIA Container Toolkit, check `nvidia-smi -L`, or remove that "
            "line."
        )
    if runtime and serving and not _relay_works(trial):
        raise SetupError(
            f"{source}: under the runtime {runtime}, the relay cannot reach an http vendor's "
            "server. Have the runtime use the kernel's network stack (for gVisor, --network=host "
            "in its runtimeArgs), or remove that line."
        )


def _try_container(trial: DockerSandbox) -> str | None:
    """Run an empty program, and return why it failed, or None if it did not."""
    try:
        with trial.converse(("python3", "-S", "-c", ""), Log()) as process:
            process.wait()
    except VendorFault as fault:
        return fault.cause
    except SetupError as error:
        if not isinstance(error.__context__, APIError):
            raise
        return str(error.__context__.explanation)
    return None


def _relay_works(trial: DockerSandbox) -> bool:
    try:
        with trial.serve(_SERVER, _PORT, Log()) as server:
            server.await_health("/")
    except VendorFault:
        return False
    return True
