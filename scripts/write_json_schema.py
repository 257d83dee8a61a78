"""Write the published JSON Schemas from the result models. A test fails when they differ."""

import json
from pathlib import Path

from wardproof import schemas
from wardproof.tasks.agent.schemas.results import AgentResults
from wardproof.tasks.nodules.schemas.results import NoduleResults
from wardproof.tasks.risk.schemas.results import Results

folder = Path(schemas.__file__).with_name("published")
dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
models = {
    "results": Results,
    "nodules": NoduleResults,
    "agent": AgentResults,
}
for name, model in models.items():
    text = json.dumps(dialect | model.model_json_schema(), indent=1)
    (folder / f"{name}-1.schema.json").write_text(text + "\n")
