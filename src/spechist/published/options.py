"""The published methods' names, and which options each takes."""

from ..base.arguments import Option

METHODS = {
    "nearest": "the nearest perceptual component by chi-square distance (Liu and Wang)",
    "perceptron": "a three-layer perceptron on selected filters (thesis 1.4)",
    "perceptron-per-class": "one perceptron for each class (thesis 1.4.1)",
    "svm-rest": "linear support vector machines, one against the rest (thesis 1.5)",
    "svm-pairs": "linear support vector machines, one against another (thesis 1.5)",
    "oca-pixels": "the nearest neighbour in the optimal components of pixels (thesis 2)",
    "oca-histograms": "the nearest neighbour in the optimal components of spectral histograms",
}
#: Those of the thesis's first chapter, which select filters by a perceptron's error.
THESIS_METHODS = "perceptron", "perceptron-per-class", "svm-rest", "svm-pairs"
_FILTERING = tuple(name for name in METHODS if name != "oca-pixels")


OPTIONS = {
    "filters": Option(str, "The bank of filters.", _FILTERING, ("seven", "standard", "forty")),
    "eigenfaces": Option(
        int, "Use this many eigenvectors of the images as filters.", _FILTERING, least=1
    ),
    "bins": Option(int, "Bins in each histogram.", _FILTERING, least=2),
    "stride": Option(int, "Count only every so-manyth pixel along both axes.", _FILTERING, least=1),
    "select": Option(int, "Select at most this many filters; 0 keeps them all.", _FILTERING),
    "tolerance": Option(
        float, "Stop selecting at this training error, or this gain in ratio.", _FILTERING
    ),
    "prior": Option(str, "Filters to prefer.", _FILTERING, ("small", "rotation-invariant")),
    "distance": Option(str, "How histograms differ.", ("nearest",), ("chi2", "kl", "l1")),
    "prune_to": Option(int, "Prune to this many components in all.", ("nearest",), least=1),
    "prune_below": Option(float, "Prune components below this inhomogeneity.", ("nearest",)),
    "dimensions": Option(int, "The subspace's size.", ("oca-pixels", "oca-histograms"), least=1),
}
