"""A job as bytes. Plain pickle refuses closures, so a job cannot drag its cohort along."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from wardproof.tasks.nodules.run.dicom import ScanShard
from wardproof.vendor_adapters.runner import Job


def pack(job: Job) -> Iterator[bytes]:
    """Scans follow their job one by one, so that the sender holds the pixels of only one."""
    if not isinstance(job, ScanShard):
        yield pickle.dumps(job)
        return
    yield pickle.dumps(replace(job, scans=replace(job.scans, pixels=[].__getitem__)))
    for scan in range(len(job.scans)):
        yield pickle.dumps(job.scans.pixels(scan))


def unpack(file: IO[bytes]) -> Any:
    job = pickle.load(file)
    if not isinstance(job, ScanShard):
        return job
    volumes = [pickle.load(file) for _ in range(len(job.scans))]
    return replace(job, scans=replace(job.scans, pixels=volumes.__getitem__))
