"""Play each task on whole pairs of synthetic episodes, and write outputs/baseline_scores.json.

With API_BASE_URL and MODEL_NAME set, that OpenAI-compatible endpoint chooses the actions, and
HF_TOKEN is its key. Else the staged baseline does.
"""

import argparse
import json
import os
import re
import sys
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests
from pydantic import BaseModel, Field, ValidationError

from wardproof.reference.staged.policy import Staged
from wardproof.schemas.ehr.agent import Action, Bedside, Level
from wardproof.tasks.agent.environment.env import SepsisEnvironment
from wardproof.tasks.agent.environment.recorded import Recorded
from wardproof.tasks.agent.environment.server.description import NAME
from wardproof.tasks.agent.environment.server.messages import faults

Policy = Callable[[dict[str, Any]], Action]
_IDLE = Action(action_type="monitor")
_SECONDS, _FAILURES_IN_A_ROW, _HOURS_SENT = 60, 5, 6
_AIMS: dict[Level, str] = {
    "easy": "Suspect sepsis early, and request the labs that matter.",
    "medium": "Suspect sepsis early, request the labs that matter, and begin treatment.",
    "hard": "Suspect sepsis early, request labs, and choose the right treatment safely.",
}
_BRIEF = (
    "You follow a synthetic ICU patient, who may never become septic, and act once an hour. {aim} "
    "You get the last hours' observations, oldest first. Reply with one JSON object of this "
    "schema, and nothing else: {schema}"
)


class NoAction(Exception):
    """The hour is played as `monitor`, and counted under `kind`."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class _Text(BaseModel):
    content: str


class _Choice(BaseModel):
    message: _Text


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class Endpoint:
    def __init__(self, url: str, model: str, key: str | None) -> None:
        self._url, self._model = f"{url.rstrip('/')}/chat/completions", model
        self._http, self._failures = requests.Session(), 0
        if key:
            self._http.headers["Authorization"] = f"Bearer {key}"

    def policy(self, task: Level) -> Policy:
        brief = _BRIEF.format(aim=_AIMS[task], schema=json.dumps(Action.model_json_schema()))
        hours: deque[dict[str, Any]] = deque(maxlen=_HOURS_SENT)

        def act(bedside: dict[str, Any]) -> Action:
            hours.append(bedside)
            reply = self._ask(brief, json.dumps(list(hours)))
            try:
                text = _Completion.model_validate_json(reply).choices[0].message.content
                # Chat models put words or a code fence around it.
                return Action.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
            except ValidationError as error:
                raise NoAction("malformed", faults(error)) from None

        return act

    def _ask(self, brief: str, question: str) -> bytes:
        """An error's own text is never shown, as it can hold the key."""
        if self._failures >= _FAILURES_IN_A_ROW:
            raise NoAction("not_asked", f"the endpoint failed {self._failures} times in a row")
        messages = [{"role": "system", "content": brief}, {"role": "user", "content": question}]
        body: dict[str, Any] = {"model": self._model, "messages": messages, "temperature": 0}
        self._failures += 1
        try:
            reply = self._http.post(self._url, json=body, timeout=_SECONDS, allow_redirects=False)
        except (requests.RequestException, ValueError) as error:
            raise NoAction("failed", type(error).__name__) from None
        if reply.status_code != 200:
            raise NoAction("failed", f"status {reply.status_code}")
        self._failures = 0
        return reply.content


def staged(_: Level) -> Policy:
    baseline = Staged()
    return lambda bedside: Action.model_validate(baseline.act(bedside))


def play(
    episodes: Recorded, task: Level, pairs: int, model: str, begin: Callable[[Level], Policy]
) -> dict[str, Any]:
    print(f"[START] task={task} env={NAME}-synthetic model={_word(model)}", flush=True)
    environment, earned, best = SepsisEnvironment(episodes), 0.0, 0.0
    rewards: list[str] = []
    replaced: Counter[str] = Counter()
    for number in range(2 * pairs):
        seen, policy = environment.reset(task=task, episode=number), begin(task)
        while not seen.done:
            try:
                action, error = policy(seen.model_dump(include=set(Bedside.model_fields))), "null"
            except NoAction as fault:
                action, error = _IDLE, _word(f"played monitor,{fault}")
                replaced[fault.kind] += 1
            seen = environment.step(action)
            rewards.append(f"{seen.reward:z.2f}")
            shown = action.model_dump_json(exclude_none=True, exclude={"metadata"})
            print(
                f"[STEP] step={len(rewards)} action={shown} reward={rewards[-1]} "
                f"done={json.dumps(seen.done)} error={error}",
                flush=True,
            )
        assert seen.practice, "a bundle holds only practice episodes"
        earned, best = earned + seen.practice.earned, best + seen.practice.best
    score = min(max(earned / best, 0.0), 1.0)
    success = round(score, 3) > 0 and not replaced
    print(
        f"[END] success={json.dumps(success)} steps={len(rewards)} score={score:z.3f} "
        f"rewards={','.join(rewards)}",
        flush=True,
    )
    return {
        "score": score,
        "signed_score": earned / best,
        "success": success,
        "steps": len(rewards),
        "replaced_actions": replaced.total(),
        "replaced_because": replaced,
    }


def _word(text: str) -> str:
    """A model's text must not begin a line or a field of its own."""
    return re.sub(r"[^\w.,:;/@-]+", "_", text, flags=re.ASCII)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5, help="for each task (default: 5)")
    pairs, episodes = parser.parse_args().pairs, Recorded.read(Path(__file__).parent)
    if not 1 <= pairs <= len(episodes) // 2:
        parser.error(f"Give --pairs from 1 to {len(episodes) // 2}.")
    url, model = os.environ.get("API_BASE_URL"), os.environ.get("MODEL_NAME")
    begin: Callable[[Level], Policy] = staged
    if url and model:
        begin = Endpoint(url, model, os.environ.get("HF_TOKEN")).policy
    else:
        print("Playing the baseline: a model needs API_BASE_URL and MODEL_NAME.", file=sys.stderr)
        model = "staged-baseline"
    path = Path("outputs/baseline_scores.json")
    path.parent.mkdir(exist_ok=True)
    tasks = {task: play(episodes, task, pairs, model, begin) for task in episodes.tasks}
    replaced = sum(x["replaced_actions"] for x in tasks.values())
    scores = {
        "synthetic": True,
        "model": model,
        "pairs": pairs,
        "mean_score": sum(x["score"] for x in tasks.values()) / len(tasks),
        "replaced_actions": replaced,
        "tasks": tasks,
    }
    path.write_text(json.dumps(scores, indent=2) + "\n")
    if replaced:
        print(f"{replaced} of the model's actions were played as monitor.", file=sys.stderr)


if __name__ == "__main__":
    main()
