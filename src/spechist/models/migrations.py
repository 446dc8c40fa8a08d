"""Models of older formats to the current one. Nothing else knows of versions."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def migrate(node: Any, version: int) -> Any:
    """A model's tree, as `base.records.encode` writes it now."""
    if version == 1:
        _from_1(node)
    if version <= 2:
        _from_2(node)
    return node


def _from_2(node: Any) -> None:
    """Format 2 did not measure the good parts' grain."""
    for record in _records(node):
        if record["type"] == "part-sample":
            record["fields"]["grain"] = None


def _from_1(node: Any) -> None:
    """Format 1 named records by class, and left out the settings that ``format1.json`` lists."""
    implied = json.loads(Path(__file__).with_name("format1.json").read_bytes())
    for record in _records(node):
        record["type"] = implied["tags"][record["type"]]
        record["fields"] |= implied["added"].get(record["type"], {})
    if node["type"] != "classifier":
        return
    model = node["fields"]
    model["extractor"] = model.pop("describer")
    extractor = model["extractor"]["fields"]
    own = implied["turning" if extractor["rotation_invariant"] else "upright"]
    if extractor["bands"] > 3:
        own["groups"]["colour"].append("bands")
    if extractor["bands"] == 1:
        del own["groups"]["colour"], own["views"]["colour"], own["cues"]["colour"]
    for cue in own["cues"].values():
        cue["fields"] |= implied["added"]["cue"]
    extractor["groups"], model["cues"] = {"fields": own["groups"]}, list(own["cues"].values())
    if model["memory"]:
        model["memory"]["fields"]["views"] = {"fields": own["views"]}
    for expert in (one["fields"] for one in model["experts"]):
        expert["cue"] = own["cues"][expert.pop("name")]
        del expert["family"]


def _records(node: Any) -> Iterator[dict[str, Any]]:
    """Every record of a tree, after those that it holds."""
    if isinstance(node, list):
        for item in node:
            yield from _records(item)
    elif isinstance(node, dict) and "type" in node:
        yield from _records(list(node["fields"].values()))
        yield node
