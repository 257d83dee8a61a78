"""Load one model's scores into seismometer and draw its evaluation. Run in its own venv.

The argument is a folder with the two Parquet files that `report_speed.py` writes.
"""

import json
import os
import sys
from pathlib import Path

os.environ |= {"YDATA_PROFILING_NO_ANALYTICS": "1", "MPLBACKEND": "Agg"}
folder = Path(sys.argv[1])
os.chdir(folder)
target = {"source": "Sepsis", "display_name": "Sepsis", "window_hr": 10, "usage": "target"}
usage = {"entity_id": "Id", "primary_output": "Score", "primary_target": "Sepsis"}
usage |= {"predict_time": "Time", "cohorts": [{"source": "Site"}], "events": [target]}
files = {"usage_config": "usage.yml", "data_dir": ".", "info_dir": "info"}
files |= {"event_definition": "dictionary.yml", "prediction_definition": "dictionary.yml"}
for name, content in {
    "config.yml": {"other_info": files},
    "usage.yml": {"data_usage": usage},
    "dictionary.yml": {"predictions": [], "events": []},
    "metadata.json": {"modelname": "model", "thresholds": [0.022]},
}.items():
    Path(name).write_text(json.dumps(content))

import seismometer  # noqa: E402 - its telemetry must be off first

seismometer.run_startup(config_path=".")
plot = seismometer.plot_model_evaluation({}, "Sepsis", "Score", [0.022])
assert "<svg" in plot.data, "seismometer drew nothing"
