"""Fuzz the readers of vendor output. Run it as `python -m benchmarks.fuzz_output`.

An input fails if it breaks its target's property, raises, warns, takes over 5 CPU seconds, or
needs over 1 GB more memory. Each kind of failure is saved once in --out.
"""

import argparse
import random
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from benchmarks.fuzz_mutations import mutated
from benchmarks.fuzz_targets import targets


class Hang(BaseException):
    """An input used up its CPU time. It is no Exception, so that no reader can catch it."""


def raise_hang(*_):
    """Handle the CPU timer's signal."""
    raise Hang


def fuzz(name, target, seconds, rng, out):
    """Give a reader mutated inputs for some CPU seconds, and return the count of each outcome.

    A small input with a new outcome joins the corpus, to be mutated further.
    """
    counts = Counter()
    failure_kinds = set()
    deadline = time.process_time() + seconds
    corpus = [target.seed]
    outcomes = set()
    while time.process_time() < deadline:
        parent = rng.choice((target.seed, rng.choice(corpus)))
        data = mutated(target.form, parent, rng, grow=rng.random() < 0.02)
        signal.setitimer(signal.ITIMER_PROF, 5)
        try:
            causes = tuple(target.read(data))
        except (Exception, Hang) as error:
            counts["failed"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            # The last frame of a hang is the signal's handler.
            frame = frames[-2] if isinstance(error, Hang) else frames[-1]
            kind = f"{type(error).__name__} at {Path(frame.filename).name} {frame.lineno}"
            if kind not in failure_kinds:
                failure_kinds.add(kind)
                (out / f"{name}, {kind}").write_bytes(data)
            continue
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        counts["answered" if "" in causes else "refused"] += 1
        outcome = (causes, len(data).bit_length())
        if outcome not in outcomes and len(data) < 2**15:
            outcomes.add(outcome)
            corpus.append(data)
    print(f"{name}: {dict(counts)}", *failure_kinds, sep="\n  ", flush=True)
    return counts


def main():
    """Fuzz every reader, and exit with status 1 if any input failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of CPU, for each reader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default="out/fuzz")
    options = parser.parse_args()
    readers = targets()
    options.out.mkdir(parents=True, exist_ok=True)
    assert all(target.read(target.seed)[0] == "" for target in readers.values())
    memory_limit = (
        int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 2**30
    )
    resource.setrlimit(resource.RLIMIT_AS, (memory_limit, memory_limit))
    signal.signal(signal.SIGPROF, raise_hang)
    warnings.simplefilter("error", RuntimeWarning)
    total = Counter()
    for name, target in readers.items():
        total += fuzz(
            name, target, options.seconds, random.Random(f"{options.seed}{name}"), options.out
        )
    print(f"{total.total():,} inputs: {dict(total)}")
    sys.exit(total["failed"] > 0)


if __name__ == "__main__":
    main()
