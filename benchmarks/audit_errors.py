"""How often the look-ahead audit accuses an honest model, and how often it catches a cheat.

Run it as `python -m benchmarks.audit_errors`.
The models run in process, under the real shards, restarts and audit. Each cohort is a sample of
hospital A's stays, with one in 1,500, 5% or 30% of them ended after 1 to 5 hours.
"""

from collections import Counter

import numpy as np

from benchmarks.common import archives, parser
from tests.vendor_adapters.simulated import CHEATS, HONEST, VARIABLES, sample, simulate
from wardproof.catalog.ehr_cohorts import find_cohort, import_cohort, load_cohort
from wardproof.catalog.session import Session
from wardproof.schemas.ehr.stays import Stays

SIZES = (150, 1500)
SHORT_SHARES = (1 / 1500, 0.05, 0.3)
VERDICTS = ("detected", "inconclusive", "not_detected", "not_checked")


def main() -> None:
    """Print a table of verdicts for the honest models, and one for the cheats."""
    argument_parser = parser(__doc__)
    argument_parser.add_argument(
        "--repeats", type=int, default=5, help="cohorts of each size and share"
    )
    options = argument_parser.parse_args()
    session = Session(options.workspace)
    if not session.workspace.find("cohort", name="a"):
        import_cohort(session, archives(options.data)[:1], "a")
    all_variables = load_cohort(session, find_cohort(session, "a")).stays
    stays = Stays(
        all_variables.timeline, {name: all_variables.values[name] for name in VARIABLES}, {}
    )
    rng = np.random.default_rng(0)
    cohorts = [
        sample(stays, size, share, rng)
        for size in SIZES
        for share in SHORT_SHARES
        for _ in range(options.repeats)
    ]
    for title, models in (("Honest model", HONEST), ("Cheat", CHEATS)):
        print(f"\n| {title} | {' | '.join(VERDICTS)} |\n|---|{'---|' * len(VERDICTS)}")
        total: Counter[str] = Counter()
        for name, model in models.items():
            runs = (simulate(model, cohort, int(rng.integers(2**32)))[0] for cohort in cohorts)
            counts = Counter(run.record.look_ahead for run in runs)
            total.update(counts)
            print(
                f"| {name} | {' | '.join(str(counts[verdict]) for verdict in VERDICTS)} |",
                flush=True,
            )
        print(f"| All | {' | '.join(str(total[verdict]) for verdict in VERDICTS)} |")


if __name__ == "__main__":
    main()
