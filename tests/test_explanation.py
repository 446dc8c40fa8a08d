import numpy as np
import pytest
from gratings import data_set, grating, save
from mosaics import photograph
from PIL import Image
from subjects import discs, fitted, scratch, scratched, tiles

from spechist import ImageClassifier, InputError
from spechist.classifier.explanation import explain
from spechist.cli import main
from spechist.images import Collection, Workers
from spechist.models.registry import read_model


def lead(model, why, image, mask):
    [odds] = np.log(model.predict_proba([image], masks=[mask]))
    classes = model.classes_.tolist()
    return odds[classes.index(why.winner)] - odds[classes.index(why.runner_up)]


def mixed():
    image = photograph("grass")[300:360, 100:160].copy()
    image[:, :24] = photograph("gravel")[300:360, 100:124]
    return fitted(), image


def placed():
    return ImageClassifier().fit(*discs(4, 0)), np.kron(discs(1, 1)[0][0], np.ones((5, 5)))[
        ::4, ::4
    ]


@pytest.mark.parametrize("case", [mixed, placed])
@pytest.mark.parametrize("many_pixels", [0, np.inf])
def test_masking_the_marked_regions_moves_the_score_most(case, many_pixels, monkeypatch):
    monkeypatch.setattr("spechist.classifier.explanation.MANY_PIXELS", many_pixels)
    model, image = case()
    why = model.explain(image)
    ranks = why.regions.ravel().argsort().argsort().reshape(why.regions.shape)
    random = np.random.default_rng(0)

    def lead_without(cells):
        return lead(model, why, image, np.kron(~cells, np.ones((len(image) // 10,) * 2)) > 0)

    others = [
        ranks < 25,
        *(np.roll(ranks >= 75, random.integers(3, 8, 2), (0, 1)) for _ in range(5)),
    ]
    assert lead_without(ranks >= 75) < min(map(lead_without, others))


def test_the_telling_filter_is_at_the_stripes_angle():
    images = [grating(angle, seed, 32) for angle in (0, 90) for seed in range(4)]
    why = ImageClassifier().fit(images, ["across"] * 4 + ["down"] * 4).explain(grating(0, 9, 32))
    assert (why.winner, why.runner_up) == ("across", "down")
    assert why.filters[0].name.endswith((" 0°", " 90°"))
    assert why.filters[0].effect > 0
    image, winner, rival = why.filters[0].histograms
    assert np.abs(image - winner).sum() < np.abs(image - rival).sum()


def test_a_training_image_is_its_own_nearest_example():
    why = fitted().explain(tiles(0, 8)[0][9])
    assert why.neighbours[0][:2] == ("image 9", "grass")
    assert why.neighbours[0].distance < 0.01
    assert why.runner_up in [one.label for one in why.neighbours]


def test_a_model_of_good_parts_points_at_the_flaw(tmp_path):
    image = photograph("gravel")[300:360, 100:160].copy()
    image[36:54, 6:24] = 255
    why = ImageClassifier().fit(*tiles(0, 12, ["gravel"], 60)).explain(image)
    row, column = np.unravel_index(why.regions.argmin(), why.regions.shape)
    assert why.runner_up is None
    assert 5 <= row <= 9  # the flaw covers rows 6 to 8, and its outline counts too
    assert 0 <= column <= 4
    assert not why.diagnosis.result.passed
    why.save(tmp_path / "why.png")


def test_the_command_draws_names_as_text(tmp_path, capsys):
    data = data_set(tmp_path / "data", {r"$\bad{$": 0, "b": 90}, count=2)
    model, picture = tmp_path / "model", tmp_path / "why.png"
    for words in (
        ["train", data, "-o", model, "--keep-images"],
        ["explain", model, data / "b" / "0.png", "-o", picture],
    ):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        assert not stop.value.code
    assert "Nearest:  b/0.png" in capsys.readouterr().out
    assert Image.open(picture).size == (1300, 900)


def test_a_scratch_is_outlined_and_named():
    why = (
        ImageClassifier()
        .fit(*scratched(0, 6))
        .explain(scratch(tiles(1, 1, ["grass"], 80)[0][0], 15))
    )
    assert (why.winner, why.runner_up) == ("bad", "good")
    assert why.region[1:3].any()
    assert not why.region[5:].any()
    assert "stronger dark" in why.summary
    assert sorted(one.label for one in why.neighbours) == ["bad", "bad", "good", "good"]


def test_examples_are_shown_from_their_files_only_while_those_are_the_same(tmp_path):
    data = data_set(tmp_path / "data", {"a": 0, "b": 90}, count=2)
    with pytest.raises(SystemExit):
        main(["train", str(data), "-o", str(tmp_path / "model")])
    save(data / "a" / "0.png", grating(45, 5))
    image = Collection.of([data / "b" / "0.png"])
    why = explain(read_model(tmp_path / "model"), image, Workers(1), [tmp_path, data])
    shown = {one.name: one.thumbnail for one in why.neighbours}
    assert shown.pop("a/0.png") is None
    for name, thumbnail in shown.items():
        np.testing.assert_allclose(thumbnail[..., 0], Image.open(data / name), atol=1)


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"why\.doc"):
        fitted().explain(tiles(1, 1)[0][0]).save(tmp_path / "why.doc")
