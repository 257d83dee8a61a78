"""Write the published JSON Schema from the result model. A test fails when they differ."""

import json
from pathlib import Path

from wardproof.schemas import results

path = Path(results.__file__).with_name("published") / "results-1.schema.json"
dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
path.write_text(json.dumps(dialect | results.Results.model_json_schema(), indent=1) + "\n")
