"""Models of older formats to the current one. Nothing else knows of versions."""

import json
from pathlib import Path
from typing import Any


def migrate(node: Any, version: int) -> Any:
    """A model's tree, as `base.records.encode` writes it now."""
    return _from_1(node) if version == 1 else node


def _from_1(node: Any) -> Any:
    """Format 1 named records by class, and left out the settings that ``format1.json`` lists."""
    implied = json.loads(Path(__file__).with_name("format1.json").read_bytes())
    _retag(node, implied["tags"], implied["added"])
    if node["type"] != "classifier":
        return node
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
    return node


def _retag(node: Any, tags: dict[str, str], added: dict[str, Any]) -> None:
    if isinstance(node, list):
        for item in node:
            _retag(item, tags, added)
    elif isinstance(node, dict) and "type" in node:
        _retag(list(node["fields"].values()), tags, added)
        node["type"] = tags[node["type"]]
        node["fields"] |= added.get(node["type"], {})
