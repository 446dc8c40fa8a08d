"""The default classifier's prediction, beside the peers' histograms and beside DINOv2-small.

It needs PyTorch and transformers, and downloads facebook/dinov2-small.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import peers
import torch
from common import duration, load, parser, patches, print_table, race, random_split
from transformers import AutoModel

from spechist import ImageClassifier, filters
from spechist.images.threads import thread_count

KERNELS = [one.kernel for one in filters.standard_bank()]
#: DINOv2's time an image does not depend on the images, so it gets only one batch of this size.
BATCH = 8


def dinov2() -> Callable[[peers.Images], object]:
    torch.set_num_threads(thread_count(None))
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    @torch.inference_mode()
    def features(images: peers.Images) -> object:
        pixels = np.array([np.atleast_3d(cv2.resize(image, (224, 224))) for image in images])
        return network(torch.tensor(pixels).permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 255)

    return features


def rows(data: Path) -> Iterator[list[str]]:
    deep = dinov2()
    for name, per_class in ("neu-steel", 20), ("orl", 5), ("coil-100", 4), ("textures-40", 8):
        labelled = load(data, name)
        labelled = patches(labelled, 32) if name == "textures-40" else labelled
        training = random_split(labelled.labels, per_class, 0)
        model, images = ImageClassifier(), labelled.subset(~training).images[:200]
        fitting = race({"": partial(model.fit, *labelled.subset(training))}, 1)[""]
        runners = {
            "ours": partial(model.predict, images),
            "alone": lambda model=model, images=images: [model.predict([one]) for one in images],
            "OpenCV": partial(peers.opencv(KERNELS), images),
            "SciPy": partial(peers.scipy_fft(KERNELS, images[0].shape), images),
        }
        each = {name: own / len(images) for name, own in race(runners, 3).items()}
        network = race({"": partial(deep, images[:BATCH])}, 3)[""] / BATCH
        leads = min(each["OpenCV"], each["SciPy"]) / each["ours"], network / each["ours"]
        task = "{}: {} of {} x {}".format(name, training.sum(), *images[0].shape)
        times = map(duration, (fitting, each["ours"], each["alone"]))
        yield [task, *times, *(f"{lead:.1f}x" for lead in leads)]


if __name__ == "__main__":
    names = ["Training images", "`fit`", "`predict`, an image", "One at a time"]
    print_table([*names, "Lead on the peers", "On DINOv2"], rows(parser(__doc__).parse_args().data))
