"""The `http` contract against a real MLflow server: its figures must equal the model's own.

It installs mlflow-skinny into --packages with pip, unless that folder is already there.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from common import parser, report

from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.files.tables.psv import write_table
from wardproof.schemas.ehr.variables import LABEL, VARIABLES
from wardproof.vendor_adapters.sandbox.base_image import ensure_base_image
from wardproof.vendor_adapters.sandbox.engine import connect

PACKAGES = ("mlflow-skinny==3.18.2", "numpy", "pandas")
INPUTS = ["HR", "Temp", "Resp", "Age"]
THRESHOLD = 0.3
IMAGE = "wardproof-test:mlflow"
# Both models are saved by MLflow, and then used on whole stays with no server between.
AUTHOR = """
import sys
from pathlib import Path
import mlflow, numpy as np, pandas as pd

class Model(mlflow.pyfunc.PythonModel):
    def __init__(self, remembers):
        self.remembers = remembers

    def predict(self, context, model_input, params=None):
        known = model_input.ffill() if self.remembers else model_input
        x = known.fillna({"HR": 80, "Temp": 37, "Resp": 16})
        logit = (x.HR - 95) / 15 + (x.Temp - 37.5) + (x.Resp - 20) / 6 + (x.Age - 60) / 100
        risk = 1 / (1 + np.exp(-logit))
        return pd.DataFrame({"logit": logit, "risk": risk}) if self.remembers else risk.to_numpy()

threshold, *inputs = sys.argv[1:]
files = Path("stays").iterdir()
stays = {x.name: pd.read_csv(x, sep="|", dtype=str)[inputs].map(float) for x in files}
columns = mlflow.types.Schema([mlflow.types.ColSpec("double", name) for name in inputs])
signature = mlflow.models.ModelSignature(columns)
for rows in ("hour", "stay"):
    path = f"image/{rows}"
    mlflow.pyfunc.save_model(
        path, python_model=Model(rows == "stay"), signature=signature, pip_requirements=[])
    model = mlflow.pyfunc.load_model(path)
    Path(f"direct-{rows}").mkdir()
    for name, stay in stays.items():
        risk = model.predict(stay)["risk"] if rows == "stay" else model.predict(stay)
        table = {"PredictedProbability": risk, "PredictedLabel": (risk >= float(threshold)) * 1}
        pd.DataFrame(table).to_csv(f"direct-{rows}/{name}", sep="|", index=False)
"""
RECIPE = """FROM wardproof-base:latest
# MLflow starts its server with `bash -c`, and sh will do for that.
RUN ["python3", "-c", "import os; os.symlink('sh', '/bin/bash')"]
COPY . /opt
ENV PYTHONPATH=/opt/packages MLFLOW_DISABLE_TELEMETRY=true
ENV PATH=/opt/packages/bin:$PATH
ENTRYPOINT ["python3", "-m", "mlflow", "models", "serve", "--env-manager", "local", "-p", "8080"]
"""


def run(*command: object, folder: Path, **environment: str) -> str:
    """Run a command in a folder and return its output, or exit with that output if it fails."""
    process = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
    )
    if process.returncode:
        sys.exit(process.stdout)
    return process.stdout


def wardproof(*arguments: object, folder: Path) -> str:
    """Run a wardproof command, with its workspace and keys in the folder."""
    environment = {"WARDPROOF_WORKSPACE": "workspace", "WARDPROOF_KEYS": "keys"}
    return run(sys.executable, "-m", "wardproof", *arguments, folder=folder, **environment)


def write_stays(folder: Path, count: int) -> int:
    """Write synthetic stays in the challenge's format, and return their number of hours."""
    stays, labels = synthetic_cohort(count, seed=1)
    timeline = stays.timeline
    positive = timeline.hours >= labels.onset_hours[timeline.stay_of_row] - 6
    values = np.column_stack([*stays.values.values(), positive])
    folder.mkdir()
    for stay, name in enumerate(timeline.stay_ids):
        table = write_table([*VARIABLES, LABEL], values[timeline.slice(stay)])
        (folder / f"{name}.psv").write_bytes(table)
    return timeline.n_rows


def build_image(folder: Path, packages: Path) -> None:
    """Save both models with MLflow, write their direct predictions, and build their image."""
    if not packages.exists():
        run(sys.executable, "-m", "pip", "install", "--target", packages, *PACKAGES, folder=folder)
    peer = {"PYTHONPATH": str(packages), "MLFLOW_DISABLE_TELEMETRY": "true"}
    run(sys.executable, "-S", "-Wignore", "-c", AUTHOR, THRESHOLD, *INPUTS, folder=folder, **peer)
    run("cp", "-a", packages, "image/packages", folder=folder)
    for script in (folder / "image/packages/bin").iterdir():  # pip named this machine's Python
        script.write_text("#!/usr/bin/env python3\n" + script.read_text().partition("\n")[2])
    (folder / "image/Dockerfile").write_text(RECIPE)
    run("docker", "build", "--quiet", "--network", "none", "--tag", IMAGE, "image", folder=folder)


def compare(folder: Path, rows: str, hours: int) -> bool:
    """Validate one served model, and return whether it agrees with its direct predictions."""
    manifest = {"name": rows, "version": "1", "image": IMAGE, "contract": "http"}
    manifest |= {"command": ["-m", f"/opt/{rows}"], "variables": INPUTS, "threshold": THRESHOLD}
    if rows == "stay":
        manifest["server"] = {"rows": "stay", "risk": "risk"}
    (folder / "vendor.yaml").write_text(yaml.safe_dump(manifest))
    print(wardproof("vendor", "add", "vendor.yaml", folder=folder), end="")
    start = time.perf_counter()
    wardproof("validate", "--cohort", "ward", "--vendor", rows, "--out", rows, folder=folder)
    seconds = time.perf_counter() - start
    served = json.loads((folder / rows / "metrics.json").read_text())["vendors"][rows]
    direct = json.loads(wardproof("score", "stays", f"direct-{rows}", "--json", folder=folder))
    same = all(served[key] == direct[key] for key in ("hourly", "stay", "utility"))
    gap = 0.0
    for stay in json.loads((folder / rows / f"results/{rows}.json").read_text())["stays"]:
        path = folder / f"direct-{rows}/{stay['stay_id']}.psv"
        direct_risks = np.loadtxt(path, delimiter="|", skiprows=1, usecols=0)
        gap = np.maximum(gap, np.abs(direct_risks - np.array(stay["risk"], dtype=float)).max())
    measured = (
        f"{hours:,} hours in {seconds:.0f} s, risks differ by {gap:.1g} at most, "
        f"figures and intervals {'equal' if same else 'differ'}"
    )
    met = same and bool(gap < 1e-12)
    report(f"MLflow, rows: {rows}", measured, "equal", met)
    return met


def main() -> None:
    """Compare both models, and exit with status 1 if either differs."""
    argument_parser = parser(__doc__)
    argument_parser.add_argument("--packages", type=Path, default="out/benchmarks/mlflow")
    argument_parser.add_argument("--stays", type=int, default=60)
    options = argument_parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        hours = write_stays(folder / "stays", options.stays)
        wardproof("cohort", "import", "stays", "--name", "ward", folder=folder)
        engine = connect()
        ensure_base_image(engine)
        build_image(folder, options.packages.absolute())
        try:
            met = [compare(folder, rows, hours) for rows in ("hour", "stay")]
        finally:
            engine.api.remove_image(engine.api.inspect_image(IMAGE)["Id"], force=True)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
