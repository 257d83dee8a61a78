"""`validate --scheduler`, on a real scheduler and real workers that share the one engine."""

import io
import json
import pickle
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from docker.errors import APIError

from tests.cluster import WATCH, Node, watched
from tests.support import rogue, skip_or_fail, wardproof, write_cohort, write_manifest
from tests.tasks.nodules.run import test_runs
from tests.tasks.nodules.run.scans import DICOM, detector, scans_of
from wardproof import __version__
from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.pipeline import cluster as clusters
from wardproof.pipeline.run import execute, obtain_run
from wardproof.pipeline.vendors import find_vendor
from wardproof.schemas.errors import InputError, SetupError
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.store.checkpoints import Checkpoints
from wardproof.tasks.nodules.run.dicom import ScanShard
from wardproof.tasks.risk.run.hourly import run_hourly
from wardproof.tasks.risk.run.predictions import RiskShard
from wardproof.vendor_adapters.cluster import addresses, certificates, serialisation
from wardproof.vendor_adapters.sandbox import images
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL
from wardproof.vendor_adapters.sandbox.process import Stopped

STAYS, _ = synthetic_cohort(8, seed=2)
# Answers a risk from each hour's values, once the test has let it by sending SIGUSR1.
HELD = """
import json, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
input(); print('{"type":"ready"}', flush=True)
for n, line in enumerate(sys.stdin):
    if n == 2:
        signal.sigwait([signal.SIGUSR1])
    print(json.dumps({"risk": [x[0] / 200 for x in json.loads(line)["values"]]}), flush=True)
"""
# Code for a node to run first. This scheduler does not wait a minute for a usable worker.
IMPATIENT = """
from wardproof.vendor_adapters.cluster import nodes
nodes._DASK_SETTINGS["distributed.scheduler.no-workers-timeout"] = "1s"
"""
# This worker meets an error that quotes the shard's values, which are all SECRET_AGE.
SECRET_AGE = 61.8034
BROKEN = """
from wardproof.vendor_adapters.cluster import worker
def run_shard(job, *_, **__):
    raise ValueError(job.values.tolist())
worker.run_shard = run_shard
"""


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """The cluster's keys. While they are in use, this process is watched as the nodes are."""
    if not find_spec("distributed"):
        skip_or_fail("No Dask: install wardproof[cluster].")
    certificates.create((folder := tmp_path_factory.mktemp("keys")) / "cluster", datetime.now(UTC))
    exec(WATCH, hook := {})
    yield folder
    hook["watching"].clear()
    assert not hook["outside"]


@pytest.fixture(scope="module")
def running(keys, engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            Node(folder / "scheduler", keys, "scheduler", first=IMPATIENT)
        )
        workers = [
            stack.enter_context(Node(folder / name, keys, "worker", scheduler.address))
            for name in "ab"
        ]
        assert len({worker.address for worker in workers}) == 2
        yield SimpleNamespace(address=scheduler.address, scheduler=scheduler, workers=workers)


@pytest.fixture
def client(session, keys):
    shutil.copytree(keys, session.keys)
    session.said = []
    session.progress.say = session.said.append
    return session


def run(session, vendor, cases, folder, address=None, jobs=1):
    folder.mkdir(exist_ok=True)
    (folder / "seed").write_bytes(b"the same")
    with clusters.connected(session, address) as cluster:
        return execute(session, vendor, cases, Checkpoints(folder, folder), jobs, cluster)


def held_vendor(image):
    fields = {"command": ["python3", "-c", HELD], "variables": ["Age"]}
    return Vendor(manifest=Manifest(**rogue(image, "hourly", **fields)), image_id=image)


def containers(engine, *workers, **filters):
    tokens = [path.stem for worker in workers for path in worker.folder.glob("ws/owners/*/*.token")]
    return [
        container["Id"]
        for token in tokens
        for container in engine.api.containers(
            all=True, filters={"label": f"{OWNER_LABEL}={token}", **filters}
        )
    ]


def until(condition):
    for _ in range(1200):
        if result := condition():
            return result
        time.sleep(0.1)
    raise AssertionError("it never happened")


def let_go(engine, *workers):
    for container in containers(engine, *workers, status="running"):
        with suppress(APIError):  # it has just ended
            engine.api.exec_start(engine.api.exec_create(container, ["sh", "-c", "kill -USR1 1"]))


@contextmanager
def backend_of(session, address, image, holder, slots_of=lambda _: 1):
    from wardproof.vendor_adapters.cluster.dispatch import ClusterBackend
    from wardproof.vendor_adapters.cluster.worker import RunConfig

    with clusters.connected(session, address) as cluster:
        config = RunConfig(image, holder, SandboxPolicy())
        yield ClusterBackend(cluster, session.engine, config, slots_of)


def shard_of(vendor, ages=STAYS.values["Age"]):
    return RiskShard(vendor.manifest, STAYS.timeline, ages[:, None])


def file_sizes(folder):
    return {path: path.stat().st_size for path in folder.rglob("*") if path.is_file()}


def test_the_command_gives_the_local_results_and_leaves_nothing_on_the_nodes(
    running, client, rogue_image, engine, tmp_path
):
    write_cohort(tmp_path / "ward", 12)
    (tmp_path / "plan.yaml").write_text("resamples: 100\n")
    path = write_manifest(tmp_path, rogue(rogue_image, "hourly"))
    options = ["--cohort", tmp_path / "ward", "--vendor", path, "--plan", tmp_path / "plan.yaml"]
    before = file_sizes(running.scheduler.folder.parent)
    command = watched(
        "validate", *options, "--out", tmp_path / "out", "--scheduler", running.address
    )
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "OUTSIDE" in done.stderr) == (0, False), done.stderr

    cohort = named_cohort(client, str(tmp_path / "ward"))
    vendor = find_vendor(client, "honest")
    stored = obtain_run(client, cohort, vendor, jobs=None, rerun=False).run
    assert "using its finished run" in client.said[-1]
    assert not np.isnan(stored.outputs.risk).any()
    assert stored.hash == run(client, vendor, cohort.stays, tmp_path / "here", jobs=4).hash
    entries = [
        entry for entry in client.workspace.audit.entries() if entry.action == clusters.WORKER_USED
    ]
    assert {json.loads(entry.details)["worker"] for entry in entries} == {
        worker.address for worker in running.workers
    }
    assert file_sizes(running.scheduler.folder.parent) == before
    assert not containers(engine, *running.workers)


@pytest.mark.parametrize(
    ("name", "cases"),
    [("reference-staged", synthetic_cohort(2, seed=2)[0]), ("scans", scans_of(2))],
    ids=["agent", "nodules"],
)
def test_the_other_tasks_give_the_local_results(
    running, client, rogue_image, tmp_path, name, cases
):
    if name == "scans":
        name = str(write_manifest(tmp_path, test_runs.rogue(rogue_image, "honest")))
    vendor = find_vendor(client, name)
    there = run(client, vendor, cases, tmp_path / "there", running.address)
    assert not there.record.faults
    assert all(map(len, vars(there.outputs).values()))
    assert there.hash == run(client, vendor, cases, tmp_path / "here", jobs=2).hash


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_a_lost_workers_shard_runs_elsewhere_and_its_containers_go(
    running, client, keys, base_image, engine, tmp_path, ending
):
    with (
        Node(tmp_path / "doomed", keys, "worker", running.address) as doomed,
        ThreadPoolExecutor() as pool,
    ):
        lost = f"Going on without worker {doomed.address}"
        result = pool.submit(
            run, client, held_vendor(base_image), STAYS, tmp_path / "r", running.address
        )
        try:
            until(lambda: containers(engine, doomed, status="running"))
            doomed.process.send_signal(ending)
            until(lambda: not containers(engine, doomed))
        finally:
            until(lambda: let_go(engine, doomed, *running.workers) or result.done())
    assert result.result().record.faults == ()
    assert np.array_equal(result.result().outputs.risk, STAYS.values["Age"] / 200)
    assert sum(line.startswith(lost) for line in client.said) == 1


def test_a_worker_loads_the_image_that_it_lacks_and_checks_its_id(
    running, client, base_image, engine, tmp_path, monkeypatch
):
    """There is one engine, so the image is taken from it between saving and sending."""
    from wardproof.vendor_adapters.cluster import dispatch

    model = HELD.replace("n == 2", "False") + f"# {secrets.token_hex()}"
    image = images.build_bundled(engine, "test-cluster", {"m.py": model.encode()})
    fields = {"command": ["python3", "m.py"], "variables": ["Age"]}
    manifest = Manifest(**rogue(image, "hourly", **fields))
    stays, _ = synthetic_cohort(1, seed=2)
    job = RiskShard(manifest, stays.timeline, stays.values["Age"][:, None])
    try:
        archive = list(dispatch._save_image(engine, image))
        engine.api.remove_image(image, force=True)
        monkeypatch.setattr(dispatch, "_save_image", lambda *_: [bytes(1024)])
        with (
            backend_of(client, running.address, image, base_image) as backend,
            pytest.raises(SetupError, match=f"has no image {image} after loading"),
        ):
            backend.run_shard(job, run_hourly, retry=True)
        monkeypatch.setattr(dispatch, "_save_image", lambda *_: archive)
        with backend_of(client, running.address, image, base_image) as backend:
            result, _ = backend.run_shard(job, run_hourly, retry=True)
        assert np.array_equal(result["risk"], stays.values["Age"] / 200)
        assert images.inspect(engine, image)["RepoTags"] == [f"wardproof-pinned:{image[7:]}"]
    finally:
        if images.inspect(engine, image):
            engine.api.remove_image(image, force=True)


def test_each_way_of_having_no_cluster_is_named_and_the_run_resumes_locally(
    client, keys, base_image, engine, tmp_path, monkeypatch
):
    older = "from wardproof import version; version.__version__ = '0.0.1'"
    with ExitStack() as stack:
        scheduler = stack.enter_context(Node(tmp_path / "scheduler", keys, "scheduler"))
        address = scheduler.address
        worker = stack.enter_context(Node(tmp_path / "w", keys, "worker", address, first=older))
        assert worker.address
        with pytest.raises(SetupError, match=r"no worker(.|\n)*It has wardproof 0\.0\.1\+"):
            clusters.check(client, address)

        older_build = clusters.build().replace(__version__, "0.0.1", 1)
        monkeypatch.setattr(clusters, "build", lambda: older_build)
        vendor = held_vendor(base_image)
        folder = tmp_path / "run"
        result = stack.enter_context(ThreadPoolExecutor()).submit(
            run, client, vendor, STAYS, folder, address
        )
        try:
            until(lambda: list(folder.glob("*.npz")) or let_go(engine, worker))
        finally:
            scheduler.process.kill()
        with pytest.raises(SetupError, match=f"The scheduler at {address} was lost"):
            result.result()
        assert worker.process.wait(60) == 2
        assert "was lost" in worker.log
    with pytest.raises(SetupError, match="No scheduler answers"):
        clusters.check(client, address)

    saved_at = {path: path.stat().st_mtime_ns for path in folder.glob("*.npz")}
    command = ("python3", "-c", HELD.replace("n == 2", "False"))
    vendor = Vendor(
        manifest=vendor.manifest.model_copy(update={"command": command}), image_id=base_image
    )
    resumed = run(client, vendor, STAYS, folder, jobs=3)
    assert np.array_equal(resumed.outputs.risk, STAYS.values["Age"] / 200)
    assert saved_at == {path: path.stat().st_mtime_ns for path in saved_at}


def test_workers_that_lack_a_granted_runtime_are_blamed_and_the_vendor_is_not(
    running, client, base_image, tmp_path
):
    client.policy = SandboxPolicy(runtime="absent")
    with pytest.raises(SetupError, match="no worker that can be used") as raised:
        run(client, held_vendor(base_image), STAYS, tmp_path / "run", running.address)
    assert str(raised.value).count("runtime is absent") == 2
    assert not list(tmp_path.glob("run/*.npz"))


def test_a_scheduler_with_no_workers_is_named(running, client, monkeypatch):
    with clusters.connected(client, running.address) as cluster:
        monkeypatch.setattr(cluster.connection, "workers", list)
        with pytest.raises(SetupError, match="no worker that can be used"):
            cluster.check_workers()


def test_a_node_has_one_port_and_it_refuses_a_client_without_our_certificate(
    running, client, keys, tmp_path
):
    import psutil

    certificates.create(tmp_path / "other", datetime.now(UTC))
    for node in (running.scheduler, running.workers[0]):
        address = addresses.resolve(node.address)
        sockets = psutil.Process(node.process.pid).net_connections()
        assert [
            tuple(connection.laddr) for connection in sockets if connection.status == "LISTEN"
        ] == [(address.ip, address.port)]
        assert addresses.probe_tls(address, keys / "cluster", "client") == "127.0.0.1"
        for certificate in (None, tmp_path / "other/client.pem"):
            context = ssl.create_default_context(cafile=keys / "cluster/ca.pem")
            context.check_hostname = False
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if certificate:
                context.load_cert_chain(certificate)
            with (
                context.wrap_socket(
                    socket.create_connection((address.ip, address.port), 60)
                ) as secure,
                pytest.raises((ssl.SSLError, ConnectionResetError)),
            ):
                secure.recv(1)
    with pytest.raises(SetupError, match="does not vouch for"):
        addresses.probe_tls(addresses.resolve(running.address), tmp_path / "other", "client")


def test_the_shards_of_a_killed_client_are_stopped(running, client, base_image, engine, tmp_path):
    write_cohort(tmp_path / "ward", 12)
    fields = {"command": ["python3", "-c", HELD], "variables": ["Age"]}
    manifest = write_manifest(tmp_path, rogue(base_image, "hourly", **fields))
    options = ["--cohort", tmp_path / "ward", "--vendor", manifest, "--out", tmp_path / "out"]
    with subprocess.Popen(watched("validate", *options, "--scheduler", running.address)) as command:
        try:
            until(lambda: containers(engine, *running.workers, status="running"))
        finally:
            command.kill()
    until(lambda: not containers(engine, *running.workers))


def test_each_worker_fills_its_own_slots_and_stopping_ends_every_shard(
    running, client, base_image, engine
):
    small, large = running.workers
    slots = {small.address: 1, large.address: 3}
    shard = shard_of(held_vendor(base_image))

    def shards_running():
        return [len(containers(engine, worker, status="running")) for worker in (small, large)]

    with (
        backend_of(
            client, running.address, base_image, base_image, lambda worker: slots[worker.address]
        ) as backend,
        ThreadPoolExecutor(5) as pool,
    ):
        outcomes = [pool.submit(backend.run_shard, shard, run_hourly, retry=True) for _ in range(5)]
        try:
            until(lambda: shards_running() == [1, 3])
            time.sleep(1)  # in which the fifth would start, if it could
            assert shards_running() == [1, 3]
        finally:
            backend.stop.set()
        assert all(isinstance(outcome.exception(), Stopped) for outcome in outcomes)
        until(lambda: not containers(engine, small, large))


def test_a_workers_error_quotes_no_value_and_a_later_worker_takes_over(
    client, keys, base_image, engine, tmp_path
):
    ages = np.full(STAYS.timeline.n_rows, SECRET_AGE)
    with ExitStack() as stack:
        address = stack.enter_context(Node(tmp_path / "scheduler", keys, "scheduler")).address
        broken = stack.enter_context(Node(tmp_path / "a", keys, "worker", address, first=BROKEN))
        left_out = f"Going on without worker {broken.address}. It met an error: ValueError, at "
        backend = stack.enter_context(backend_of(client, address, base_image, base_image))
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(backend.stop.set)
        # The second shard waits on the broken worker, behind the first.
        shard = shard_of(held_vendor(base_image), ages)
        outcomes = [pool.submit(backend.run_shard, shard, run_hourly, retry=True) for _ in range(2)]
        until(lambda: client.said)
        later = stack.enter_context(Node(tmp_path / "b", keys, "worker", address))
        until(lambda: let_go(engine, later) or all(outcome.done() for outcome in outcomes))
        for outcome in outcomes:
            assert np.array_equal(outcome.result()[0]["risk"], ages / 200)
    (line,) = client.said
    assert line.startswith(left_out)
    assert str(SECRET_AGE) not in line
    assert not [path for path in tmp_path.glob("*/log") if str(SECRET_AGE) in path.read_text()]


def test_a_shard_that_fails_on_four_workers_stops_the_run(client, keys, base_image, tmp_path):
    shard = shard_of(held_vendor(base_image), np.full(STAYS.timeline.n_rows, SECRET_AGE))
    with ExitStack() as stack:
        address = stack.enter_context(Node(tmp_path / "scheduler", keys, "scheduler")).address
        workers = [
            stack.enter_context(Node(tmp_path / name, keys, "worker", address, first=BROKEN))
            for name in "abcd"
        ]
        assert all(worker.address for worker in workers)
        backend = stack.enter_context(backend_of(client, address, base_image, base_image))
        with pytest.raises(SetupError, match="lost on 4 workers in turn") as raised:
            backend.run_shard(shard, run_hourly, retry=True)
    assert str(raised.value).count("It met an error: ValueError") == 4
    from_dask = raised.value.__context__
    assert from_dask.__context__ is None
    assert str(SECRET_AGE) not in f"{raised.value} {from_dask!r}"


def test_a_packed_shard_of_scans_holds_its_own_pixels_and_no_way_to_others():
    scans = scans_of(3, empty=[1])
    manifest = Manifest(**detector())
    parts = list(serialisation.pack(ScanShard(manifest, scans, DICOM)))
    job = serialisation.unpack(io.BytesIO(b"".join(parts)))
    assert all(np.array_equal(job.scans.pixels(scan), scans.pixels(scan)) for scan in range(3))
    with pytest.raises(IndexError):
        pickle.loads(parts[0]).scans.pixels(0)


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1:1", "127.0.0.1:1", "tls://127.0.0.1", "tls://127.0.0.1:x", ""]
)
def test_only_a_tls_address_is_taken(address):
    with pytest.raises(InputError, match="tls://HOST:PORT"):
        addresses.resolve(address)


def test_a_scheduler_on_every_interface_is_refused(monkeypatch):
    entries = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("0.0.0.0", 1))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: entries)
    with pytest.raises(InputError, match="every interface"):
        addresses.resolve("tls://0:1")


def test_init_makes_private_keys_once_and_each_fault_in_them_is_named(session, tmp_path):
    wardproof("cluster", "init")
    folder = session.keys / "cluster"
    assert {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()} == {
        f"{name}.pem": 0o600 for name in ("ca", "scheduler", "worker", "client")
    }
    assert b"PRIVATE" not in (folder / "ca.pem").read_bytes()
    with pytest.raises(InputError, match="already holds"):
        clusters.create_certificates(session)
    certificates.create(old := tmp_path / "old", datetime.now(UTC) - timedelta(days=731))
    (folder / "scheduler.pem").chmod(0o644)
    shutil.copy(old / "worker.pem", folder)
    (folder / "client.pem").unlink()
    for keys_folder, role, cause in [
        (old, "client", "valid only from"),
        (folder, "scheduler", "chmod 600"),
        (folder, "worker", "from two clusters"),
        (folder, "client", "client.pem is missing"),
    ]:
        with pytest.raises(SetupError, match=cause):
            certificates.find(keys_folder, role)


def test_without_dask_all_else_is_imported_and_the_remedy_is_given():
    code = (
        "import sys; sys.modules.update(dask=None, distributed=None)\n"
        "import wardproof.api\n"
        "from wardproof.cli.main import main; main()"
    )
    command = [sys.executable, "-c", code, "cluster", "worker", "tls://127.0.0.1:0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Install wardproof[cluster]" in done.stderr) == (2, True)
