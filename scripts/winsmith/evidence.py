"""What is known about each package of a channel, stored beside it and tied to its SHA-256."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from winsmith.errors import UsageError
from winsmith.files import read_text, require_format, write_text

FORMAT = 1
FOLDER = "evidence"

Result = Literal["passed", "failed", "not run"]
Level = Literal["rendered", "rehearsed", "checked", "ran"]


@dataclass(frozen=True)
class Step:
    name: str
    result: Result
    detail: str = ""


@dataclass(frozen=True)
class Evidence:
    """One package. `build` fills the first fields, and `verify` those from `check` on."""

    file: str  # relative to the channel: "win-64/libtorch-....conda"
    sha256: str
    recipe: str
    platform: str
    variant: str
    route: str
    python: str | None = None
    builder: str = "rattler-build"
    stand_in: bool = False
    inputs: dict[str, str] = field(default_factory=dict)  # upstream file name: SHA-256
    check: Result = "not run"
    warnings: int = 0
    runner: str | None = None
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # shims and base channels that the run used

    @property
    def failed(self) -> bool:
        return self.check == "failed" or any(step.result == "failed" for step in self.steps)

    @property
    def level(self) -> Level:
        if self.check != "passed":
            return "rendered"
        if self.stand_in:
            return "rendered" if self.failed else "rehearsed"
        ran = self.runner and any(step.result == "passed" for step in self.steps)
        return "ran" if ran and not self.failed else "checked"

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "level": self.level, **asdict(self)}


def evidence_path(channel: Path, file: str) -> Path:
    return channel / FOLDER / f"{file}.json"


def save(channel: Path, evidence: Evidence) -> None:
    text = json.dumps(evidence.to_json(), indent=2) + "\n"
    write_text(evidence_path(channel, evidence.file), text)


def load(path: Path) -> Evidence:
    try:
        stored = json.loads(read_text(path))
        require_format(path, stored.pop("format", None), FORMAT)
        # The level is always derived, so that editing it changes nothing.
        stored.pop("level", None)
        return Evidence(**stored | {"steps": [Step(**step) for step in stored.get("steps", [])]})
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not an evidence file: {error}") from error


def load_all(channel: Path) -> list[Evidence]:
    """The evidence of each package that is still in the channel."""
    found = map(load, sorted(channel.glob(f"{FOLDER}/*/*.json")))
    return [evidence for evidence in found if (channel / evidence.file).is_file()]
