"""One part at a time, beside the networks of PatchCore and AnomalyDINO and their searches.

It needs PyTorch, timm and transformers. Time does not depend on the weights' values, so the
networks are built untrained and nothing is downloaded. Each runs in bfloat16 and in float32.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import timm
import torch
from common import duration, parser, print_table, race
from inspection import load
from transformers import Dinov2Config, Dinov2Model

from spechist import Inspector

GOOD_PARTS = 32


def patchcore(dtype: torch.dtype) -> Callable[[], object]:
    """At 256 x 256, with a tenth of the good parts' patches."""
    network = timm.create_model("wide_resnet50_2", features_only=True, out_indices=(2, 3))
    network, image = network.eval().to(dtype), torch.rand(1, 3, 256, 256, dtype=dtype)
    memory = torch.rand(GOOD_PARTS * 1024 // 10, 1536, dtype=dtype)

    def run() -> object:
        fine, coarse = network(image)
        patches = torch.cat([fine, torch.nn.functional.interpolate(coarse, scale_factor=2)], 1)
        return (patches[0].flatten(1).T @ memory.T).amax(1)

    return run


def anomalydino(dtype: torch.dtype) -> Callable[[], object]:
    """DINOv2-small at 448 x 448, with all the good parts' patches."""
    small = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=448)
    network, image = Dinov2Model(small).eval().to(dtype), torch.rand(1, 3, 448, 448, dtype=dtype)
    memory = torch.rand(GOOD_PARTS * 1024, 384, dtype=dtype)
    return lambda: (network(image).last_hidden_state[0, 1:] @ memory.T).amax(1)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    data, rows = parser(__doc__).parse_args().data, []
    peers = [
        min(race({str(kind): peer(kind) for kind in (torch.bfloat16, torch.float32)}, 5).values())
        for peer in (patchcore, anomalydino)
    ]
    for root in sorted((data / "parts").iterdir()):
        parts = load(root)
        inspector, images = Inspector().fit(parts.train), cycle(parts.good + parts.bad)
        one = partial(lambda own, queue: own.inspect([next(queue)])[0].map, inspector, images)
        ours = race({"ours": one}, 100)["ours"]
        rows.append([root.name, duration(ours), *(f"{peer / ours:.0f}x" for peer in peers)])
    names = (
        f"{name}, {duration(own)}"
        for name, own in zip(("PatchCore", "AnomalyDINO"), peers, strict=True)
    )
    print_table(["Set", "spechist", *names], rows)
