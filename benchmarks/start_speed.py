"""`wardproof --help` against importing pandas and scikit-learn."""

import sys
from statistics import median

from common import WARDPROOF, cost_of, report

commands = ([WARDPROOF, "--help"], [sys.executable, "-c", "import pandas, sklearn"])
ours, theirs = (median(cost_of(*command).wall_seconds for _ in range(9)) for command in commands)
measured = f"{ours:.2f} s against {theirs:.2f}, {ours / theirs:.2f}"
report("wardproof --help", measured, "a third at most", ours <= theirs / 3)
