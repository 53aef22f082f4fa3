"""Findings as text for people, as JSON, and as annotations for GitHub Actions."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from winsmith.check.finding import Finding

_EXAMPLES = 3
_CAUSES_PER_RULE = {"error": 10, "warning": 5}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff]")


def render(findings: Sequence[Finding]) -> str:
    """One block a cause, errors first, then a count."""
    lines: list[str] = []
    causes: Counter[tuple[str, str]] = Counter()
    left_out = 0
    for group in _by_cause(findings):
        severity, rule = group[0].severity, group[0].rule
        causes[severity, rule] += 1
        if causes[severity, rule] > _CAUSES_PER_RULE[severity]:
            left_out += len(group)
            continue
        lines += [*_block(group), ""]
    counts = Counter(finding.severity for finding in findings)
    total = f"{_count(counts['error'], 'error')}, {_count(counts['warning'], 'warning')}."
    if left_out:
        total += f" {left_out} not shown: `winsmith check --json` lists them all."
    return "\n".join([*map(_printable, lines), total if findings else "No faults found."])


def to_json(findings: Sequence[Finding]) -> str:
    fields = ("rule", "severity", "path", "message", "package", "fix")
    rows = [{name: getattr(finding, name) for name in fields} for finding in findings]
    return json.dumps({"findings": rows}, indent=2)


def annotations(findings: Sequence[Finding]) -> Iterator[str]:
    """Workflow commands, one a cause. They name no file, as the paths aren't the repository's."""
    for group in _by_cause(findings):
        first = group[0]
        title = _printable(f"{first.rule} in {first.package}").replace("%", "%25")
        title = title.replace(":", "%3A").replace(",", "%2C")
        body = (_printable(line.strip()).replace("%", "%25") for line in _block(group)[1:])
        yield f"::{first.severity} title={title}::{'%0A'.join(body)}"


def _by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    groups: dict[object, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: finding.severity):
        groups[finding.severity, finding.rule, finding.cause, finding.fix].append(finding)
    return list(groups.values())


def _block(group: list[Finding]) -> list[str]:
    first = group[0]
    packages = list(dict.fromkeys(finding.package for finding in group))
    others = f" and {_count(len(packages) - 1, 'other package')}" if packages[1:] else ""
    lines = [f"{first.severity}: {first.rule} in {packages[0]}{others}"]
    for finding in group[:_EXAMPLES]:
        # The dash also keeps a path from being read as a workflow command.
        if finding is first or finding.message != first.message:
            lines += [f"  - {finding.path}", f"    {finding.message}"]
        else:
            lines.append(f"  - {finding.path} (the same)")
    if group[_EXAMPLES:]:
        lines.append(f"  - and {len(group) - _EXAMPLES} more")
    return [*lines, f"  Fix: {first.fix}"] if first.fix else lines


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")


def _printable(line: str) -> str:
    """Names come from packages, and must not steer a terminal or a CI runner."""
    line = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line).replace("##[", "##\\[")
    return re.sub(r"^(\s*):(?=:)", r"\1\\:", line)
