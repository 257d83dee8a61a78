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
from wardproof.tasks.agent.environment.server.messages import describe_faults

Policy = Callable[[dict[str, Any]], Action]
_IDLE = Action(action_type="monitor")
_TIMEOUT_SECONDS = 60
_FAILURES_IN_A_ROW = 5
_HOURS_SENT = 6
_AIMS: dict[Level, str] = {
    "easy": "Suspect sepsis early, and request the labs that matter.",
    "medium": "Suspect sepsis early, request the labs that matter, and begin treatment.",
    "hard": "Suspect sepsis early, request labs, and choose the right treatment safely.",
}
_SYSTEM_PROMPT = (
    "You follow a synthetic ICU patient, who may never become septic, and act once an hour. {aim} "
    "You get the last hours' observations, oldest first. Reply with one JSON object of this "
    "schema, and nothing else: {schema}"
)


class NoAction(Exception):
    """The model gave no usable action. The hour is played as `monitor`, and counted by `kind`."""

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
    """A chat model behind an OpenAI-compatible endpoint."""

    def __init__(self, url: str, model: str, key: str | None) -> None:
        self._url = f"{url.rstrip('/')}/chat/completions"
        self._model = model
        self._http = requests.Session()
        self._failures = 0
        if key:
            self._http.headers["Authorization"] = f"Bearer {key}"

    def policy(self, task: Level) -> Policy:
        """Return a policy for one episode, which asks the model for each hour's action."""
        system_prompt = _SYSTEM_PROMPT.format(
            aim=_AIMS[task], schema=json.dumps(Action.model_json_schema())
        )
        hours: deque[dict[str, Any]] = deque(maxlen=_HOURS_SENT)

        def act(bedside: dict[str, Any]) -> Action:
            hours.append(bedside)
            reply = self._ask(system_prompt, json.dumps(list(hours)))
            try:
                text = _Completion.model_validate_json(reply).choices[0].message.content
                # Chat models put words or a code fence around it.
                return Action.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
            except ValidationError as error:
                raise NoAction("malformed", describe_faults(error)) from None

        return act

    def _ask(self, system_prompt: str, question: str) -> bytes:
        """Send one question to the model, and return the body of its reply.

        An error's own text is never shown, as it can hold the key.
        """
        if self._failures >= _FAILURES_IN_A_ROW:
            raise NoAction("not_asked", f"the endpoint failed {self._failures} times in a row")
        messages = [
            {"role": "system", "content": system_prompt},
            {"role": "user", "content": question},
        ]
        body: dict[str, Any] = {"model": self._model, "messages": messages, "temperature": 0}
        self._failures += 1
        try:
            reply = self._http.post(
                self._url, json=body, timeout=_TIMEOUT_SECONDS, allow_redirects=False
            )
        except (requests.RequestException, ValueError) as error:
            raise NoAction("failed", type(error).__name__) from None
        if reply.status_code != 200:
            raise NoAction("failed", f"status {reply.status_code}")
        self._failures = 0
        return reply.content


def staged_policy(_: Level) -> Policy:
    """Return the staged baseline's policy for one episode. It is the same for every task."""
    baseline = Staged()
    return lambda bedside: Action.model_validate(baseline.act(bedside))


def play(
    episodes: Recorded, task: Level, pairs: int, model: str, new_policy: Callable[[Level], Policy]
) -> dict[str, Any]:
    """Play the first pairs under one task, print a line for each step, and return the scores."""
    print(f"[START] task={task} env={NAME}-synthetic model={_as_one_word(model)}", flush=True)
    environment = SepsisEnvironment(episodes)
    earned = best = 0.0
    rewards: list[str] = []
    replaced: Counter[str] = Counter()
    for number in range(2 * pairs):
        observation = environment.reset(task=task, episode=number)
        policy = new_policy(task)
        while not observation.done:
            error = "null"
            try:
                action = policy(observation.model_dump(include=set(Bedside.model_fields)))
            except NoAction as fault:
                action = _IDLE
                error = _as_one_word(f"played monitor,{fault}")
                replaced[fault.kind] += 1
            observation = environment.step(action)
            rewards.append(f"{observation.reward:z.2f}")
            action_json = action.model_dump_json(exclude_none=True, exclude={"metadata"})
            print(
                f"[STEP] step={len(rewards)} action={action_json} reward={rewards[-1]} "
                f"done={json.dumps(observation.done)} error={error}",
                flush=True,
            )
        assert observation.practice, "a bundle holds only practice episodes"
        earned += observation.practice.earned
        best += observation.practice.best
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


def _as_one_word(text: str) -> str:
    """Replace spaces and odd characters, so that a model's text begins no line or field."""
    return re.sub(r"[^\w.,:;/@-]+", "_", text, flags=re.ASCII)


def main() -> None:
    """Play every task with the model or the baseline, and write the scores."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5, help="for each task (default: 5)")
    pairs = parser.parse_args().pairs
    episodes = Recorded.read(Path(__file__).parent)
    if not 1 <= pairs <= len(episodes) // 2:
        parser.error(f"Give --pairs from 1 to {len(episodes) // 2}.")
    url = os.environ.get("API_BASE_URL")
    model = os.environ.get("MODEL_NAME")
    new_policy: Callable[[Level], Policy] = staged_policy
    if url and model:
        new_policy = Endpoint(url, model, os.environ.get("HF_TOKEN")).policy
    else:
        print("Playing the baseline: a model needs API_BASE_URL and MODEL_NAME.", file=sys.stderr)
        model = "staged-baseline"
    path = Path("outputs/baseline_scores.json")
    path.parent.mkdir(exist_ok=True)
    tasks = {task: play(episodes, task, pairs, model, new_policy) for task in episodes.tasks}
    replaced = sum(result["replaced_actions"] for result in tasks.values())
    scores = {
        "synthetic": True,
        "model": model,
        "pairs": pairs,
        "mean_score": sum(result["score"] for result in tasks.values()) / len(tasks),
        "replaced_actions": replaced,
        "tasks": tasks,
    }
    path.write_text(json.dumps(scores, indent=2) + "\n")
    if replaced:
        print(f"{replaced} of the model's actions were played as monitor.", file=sys.stderr)


if __name__ == "__main__":
    main()
