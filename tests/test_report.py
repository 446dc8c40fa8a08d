"""The HTML report: what it picks out, and how a browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from gratings import data_set, grating, save

from spechist.evaluation.pool import gather
from spechist.evaluation.trials import evaluate, plan
from spechist.files.datasets import read_examples
from spechist.images import Workers
from spechist.report import likeness
from spechist.report.page import write_report

ONE = Workers(1)
ANGLES = {"<b>bold": 0, '"><img src=x>': 60, "{{ 7 * 7 }} &amp; " + "long" * 30: 120}
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
PROBE = """<body><iframe src="report.html" width=1200></iframe><iframe src="report.html" width=390>
</iframe><script>onload = () => {
  const facts = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    classes: [...page.querySelectorAll("td.name b")].map(cell => cell.textContent),
    title: page.querySelector("h1").textContent,
    blank: [...page.querySelectorAll(".picture")].filter(
      one => !getComputedStyle(one).backgroundImage.includes("data:image/jpeg")).length,
    images: [...page.images].map(one => one.naturalWidth),
    dots: page.querySelectorAll(".map circle").length,
    labels: page.querySelector("#labels").innerText,
    fetched: page.defaultView.performance.getEntriesByType("resource").length,
  }));
  document.body.textContent = JSON.stringify(facts);
}</script>"""


def evaluated(root, per_class, trials, **settings):
    pool = gather(read_examples(root), [], ONE)
    return evaluate(pool, plan(pool, per_class, trials, 0), per_class, ONE, **settings)


@pytest.fixture(scope="module")
def misfiled(tmp_path_factory):
    root = data_set(tmp_path_factory.mktemp("data"), ANGLES, 10)
    save(root / "<b>bold" / "<i>misfiled.png", grating(60, 999))
    return evaluated(root, 3, 3)


def test_a_misfiled_image_is_the_one_suspect_and_a_worst_mistake(misfiled):
    pool = misfiled.pool
    rows = likeness.sketches(misfiled.model, pool.images, ONE)
    (suspect,) = likeness.suspects(misfiled, rows)
    assert pool.images.names[suspect.image] == "<b>bold/<i>misfiled.png"
    assert ANGLES[pool.classes[suspect.likelier]] == 60
    mistakes = {one.image: one for one in likeness.worst_mistakes(misfiled, rows, 99)}
    mistake = mistakes[suspect.image]
    assert pool.codes[mistake.lookalike] == mistake.guess == suspect.likelier
    assert pool.codes[mistake.sibling] == pool.codes[suspect.image]


def test_a_model_at_chance_is_told_so_and_doubts_no_label(tmp_path):
    for index in range(24):
        save(
            tmp_path / "data" / ("rare" if index < 8 else "usual") / f"{index}.png",
            grating(0, index),
        )
    evaluation = evaluated(tmp_path / "data", 3, 1)
    assert evaluation.baseline == pytest.approx(13 / 18)
    assert {score.label: score.images for score in evaluation.class_scores()} == {
        "rare": 5,
        "usual": 13,
    }
    write_report(evaluation, "data", tmp_path / "report.html", ONE)
    page = (tmp_path / "report.html").read_text()
    for words in "usual would get 72.2 %", "no better than that", "ROC curve", "too near chance":
        assert words in page


def test_two_classes_that_part_cleanly_have_a_perfect_curve(tmp_path):
    evaluation = evaluated(data_set(tmp_path, {"a": 0, "b": 90}, 8), 2, 1)
    assert evaluation.roc().area == 1
    assert "no better" not in evaluation.verdict


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_browser_shows_names_as_text_on_wide_and_narrow_screens(misfiled, tmp_path):
    write_report(misfiled, "</title><u>data", tmp_path / "report.html", ONE)
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    screens = json.loads(html.unescape(re.search("<body>(.*)</body>", page, re.S)[1]))
    assert len(screens) == 2
    for facts in screens:
        assert sorted(facts["classes"]) == sorted(ANGLES)
        assert facts["title"] == "</title><u>data"
        assert "<b>bold/<i>misfiled.png" in facts["labels"]
        assert (facts["overflow"], facts["blank"], facts["fetched"]) == (0, 0, 0)
        assert facts["dots"] == 31
        assert len(facts["images"]) == len(misfiled.model.filters[:96])
        assert all(facts["images"])


@pytest.mark.parametrize("method", ["default", "nearest", "oca-pixels"])
def test_the_smallest_data_set_makes_a_page_by_any_method(tmp_path, method):
    root = data_set(tmp_path / "data", {"a": 0, "b": 90}, 3, side=8)
    write_report(evaluated(root, 2, 1, method=method), "tiny", tmp_path / "report.html", ONE)
    page = (tmp_path / "report.html").read_text()
    assert f"method {method}" in page
    assert '="nan"' not in page


def test_the_map_takes_rows_that_coincide():
    shown, places = likeness.flatten(np.zeros((3, 1), np.float32), np.array([0, 0, 1]))
    assert len(shown) == 3
    assert np.isfinite(places).all()


def test_a_sketch_keeps_distances():
    class Pixels:
        def rows(self, batch, threads):
            return batch

    rows = np.random.default_rng(0).random((6, 9000))
    short = likeness._sketch(Pixels(), rows, 1)
    assert short.shape == (6, likeness.SKETCH)
    ratios = np.linalg.norm(short[1:] - short[0], axis=1) / np.linalg.norm(
        rows[1:] - rows[0], axis=1
    )
    np.testing.assert_allclose(ratios, 1, atol=0.1)
