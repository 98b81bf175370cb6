"""Print docs/causes.md, from the cause table of the `firstfault` on PATH and from rules/."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

RULES = Path(__file__).resolve().parent.parent / "rules"
INTRODUCTION = """\
# Causes

Every verdict names one of these causes, and each cause calls for one action.
`firstfault why --explain CAUSE` prints the same at a terminal. Under each cause are the
[rules](rules.md) that give it, with one of the messages that each knows.

<!-- Made by `python scripts/describe_causes.py > docs/causes.md`. -->
"""


def explain(word: str) -> list[str]:
    """The entries that `--explain` prints, each unwrapped to one line."""
    command = ["firstfault", "why", "--explain", word]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"\n {12,}", " ", text).splitlines()


def rules_by_cause() -> dict[str, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for path in sorted(RULES.glob("*.yaml")):
        for rule in yaml.safe_load(path.read_text(encoding="utf-8"))["rules"]:
            if rule.get("role") == "harmless":
                grouped["none"].append(rule)
            elif "cause" in rule:
                grouped[rule["cause"]].append(rule)
    return grouped


def row(rule: dict[str, Any]) -> str:
    example = rule["example"] if isinstance(rule["example"], str) else rule["example"][0]
    message = " ".join(example.splitlines()[-1].split())
    if len(message) > 130:
        message = f"{message[:60]} ... {message[-65:]}"
    message = message.replace("|", "\\|")
    return f"| {rule['id']} | {rule.get('role', 'cause')} | `` {message} `` |"


def main() -> None:
    causes = [line.split(maxsplit=2) for line in explain("causes")]
    rules = rules_by_cause()
    print(INTRODUCTION)
    print("| Cause | Action | Meaning |\n|---|---|---|")
    for name, action, meaning in causes:
        print(f"| [{name}](#{name.replace('.', '')}) | {action} | {meaning} |")
    for name, _, _ in causes:
        print(f"\n## {name}\n")
        for line in explain(name):
            if line.startswith("  Try "):
                print(line.split(maxsplit=1)[1], end="\n\n")
        print("| Rule | Role | Message |\n|---|---|---|")
        print("\n".join(map(row, rules[name])))


if __name__ == "__main__":
    main()
