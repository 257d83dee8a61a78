"""Give each reader an input beyond its limits, with 2 GB to spare and a minute of CPU.

Run it as `python -m benchmarks.limits [WORD ...]`. Peak memory includes the loaded libraries.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.oversized import CASES


def measure(name, folder):
    """Read one case under the limits, print its cost, and exit with 1 if its outcome is wrong."""
    memory_limit = (
        int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 2**31
    )
    resource.setrlimit(resource.RLIMIT_AS, (memory_limit, memory_limit))
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    start = time.process_time()
    outcome = CASES[name].outcome(folder).replace(f"{folder}{os.sep}", "")
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{name}: {seconds:.2f} CPU s, {peak / 2**20:.2f} GB. {outcome[:100]}", flush=True)
    sys.exit(CASES[name].says not in outcome)


def succeeds_in_child(work, *arguments):
    """Call `work` in a forked process, and return whether that ended with status 0."""
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    process.join()
    return process.exitcode == 0


def main():
    """Measure the cases whose names contain any of the arguments, or else all of them."""
    words = sys.argv[1:]
    failed = []
    for name, case in CASES.items():
        if words and not any(word in name for word in words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            written = succeeds_in_child(case.write, Path(folder))
            if not (written and succeeds_in_child(measure, name, Path(folder))):
                failed.append(name)
    sys.exit(f"MISSED: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
