"""``spechist evaluate``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options, parts, segmenter, terminal, training, work

if TYPE_CHECKING:
    from ..evaluation.scores import Evaluation
    from ..files.datasets import Example


@click.command(
    "evaluate",
    cls=training.MethodCommand,
    epilog="""\b
Examples:
  spechist evaluate photos/ --train-per-class 5 --report report.html
  spechist evaluate bottle/ --false-rejects 0.02 --report report.html
  spechist evaluate monday/ --test tuesday/
  spechist evaluate sections/ --scribbles strokes/ --report report.html
  spechist evaluate scans/ --patch 64 --trials 20 --method nearest""",
)
@training.data
@options.scribbles("Score a segmenter on these labels of DATA's images, holding out whole images.")
@click.option("--test", type=options.PATH, metavar="DATA", help="Test on these images instead.")
@click.option(
    "--train-per-class",
    "per_class",
    type=options.COUNT,
    metavar="K",
    help="Train on this many images of each class.  [default: half; all with a test set]",
)
@click.option(
    "--trials",
    type=options.COUNT,
    metavar="N",
    help="Repeat with this many random draws.  [default: 5; 1 if nothing is drawn]",
)
@click.option("--patch", type=options.COUNT, metavar="PIXELS", help="Cut images into square tiles.")
@options.top(3, "Also count the answers that are right among this many.")
@click.option(
    "--report", type=options.PATH, metavar="FILE.html", help="Write a page with pictures."
)
@parts.region
@parts.false_rejects
@options.layout("table", "json")
@options.seed
@options.jobs
@training.method_options("keep_images")
def command(
    data: Path,
    scribbles: Path | None,
    test: Path | None,
    per_class: int | None,
    trials: int | None,
    patch: int | None,
    top: int,
    report: Path | None,
    region: Path | None,
    false_rejects: float | None,
    layout: str,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Measure accuracy on images held out from training.

    DATA is a folder per class, a root with train/ and test/, or a CSV file of path,label. Copies
    of an image count once, and images with the same value in a column named group are never
    parted. If train/ holds good parts alone, the other folders of test/ are bad parts, with any
    masks in ground_truth/, and an inspector is evaluated.
    """
    if scribbles:
        segmenter.evaluate(data, scribbles, test, report, layout, jobs)
        return

    from ..evaluation.pool import gather
    from ..evaluation.trials import evaluate, plan
    from ..files.atomic import check_output
    from ..files.datasets import held_out_folder, read_examples

    examples, tests = read_examples(data), read_tests(test or held_out_folder(data))
    if report:
        check_output(report, [data, test or data, *(one.path for one in examples + tests)])
    if tests and len({one.label for one in examples}) == 1 and not patch:
        method, draws = settings.pop("method"), (per_class, trials, settings["seed"])
        chosen = parts.settings(method, settings, region=region, false_rejects=false_rejects)
        parts.evaluate(data, examples, tests, draws, report, layout, jobs, chosen)
        return
    if region or false_rejects:
        raise click.UsageError("--region and --false-rejects need good parts and a test set.")
    with work.open_workers(jobs) as idle:
        with terminal.progress("Reading", None):
            pool = gather(examples, tests, idle, patch)
        splits = plan(pool, per_class, trials, settings["seed"])
        total = sum(len(side) for split in splits for side in split)
        with work.watched(idle, "Evaluating", total) as workers:
            evaluation = evaluate(pool, splits, per_class, workers, **settings)
    (_print_json if layout == "json" else print_evaluation)(evaluation, top)
    if report:
        save_report(evaluation, data.resolve().name, report, jobs, top)
        terminal.note(f"Wrote {report}")


def read_tests(source: Path | None) -> list[Example]:
    """Test images, named so that they can be told from the training images."""
    from ..files.datasets import read_examples

    if source is None:
        return []
    prefix = f"{source.resolve().name}/" if source.is_dir() else ""
    return [one._replace(name=prefix + one.name) for one in read_examples(source)]


def save_report(evaluation: Evaluation, title: str, path: Path, jobs: int | None, top: int) -> None:
    from ..report.page import write_report

    total = len(evaluation.pool.images)
    with (
        work.open_workers(jobs) as idle,
        work.watched(idle, "Drawing the report", total) as workers,
    ):
        write_report(evaluation, title, path, workers, top)


def print_evaluation(evaluation: Evaluation, top: int) -> None:
    """The classes, and then the headline, where a long table cannot push it off the screen."""
    rows = [
        [label, f"{images:,}", terminal.percent(recall), terminal.percent(precision), rival or ""]
        for label, images, _, recall, precision, rival in evaluation.class_scores()
    ]
    terminal.table(
        ["class", "tested", "recall", "precision", "most often taken for"], rows, "<>>><"
    )
    terminal.result("", evaluation.protocol, *evaluation.caveats, evaluation.verdict, "")
    for name, (mean, worst, best) in evaluation.figures(top).items():
        spread = f"  (worst {terminal.percent(worst)}, best {terminal.percent(best)})"
        terminal.result(
            f"{name:<18}{terminal.percent(mean):>8}{spread * (len(evaluation.splits) > 1)}"
        )
    if roc := evaluation.roc():
        terminal.result(f"{'AUROC':<18}{terminal.percent(roc.area):>8}")


def _print_json(evaluation: Evaluation, top: int) -> None:
    figures = {name: spread._asdict() for name, spread in evaluation.figures(top).items()}
    roc = evaluation.roc()
    details = {
        "baseline": evaluation.baseline,
        "beats_baseline": evaluation.beats_baseline,
        **({"auroc": roc.area} if roc else {}),
        "trials": evaluation.accuracies().tolist(),
        "method": evaluation.method,
        "protocol": evaluation.protocol,
        "caveats": evaluation.caveats,
        "classes": [score._asdict() for score in evaluation.class_scores()],
    }
    click.echo(json.dumps(figures | details, indent=1))
