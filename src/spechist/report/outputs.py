"""Where the results of labelling files go. Nothing that was read is ever replaced."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..files.atomic import check_output
from ..files.datasets import find_images
from ..files.decoding import FilePath
from ..files.pairing import images_beside
from ..files.reading import Slice, expand, is_zarr_folder, stem
from ..files.writing import check_format, is_tiff
from .maps import check_exact


class Outputs(NamedTuple):
    """One file's slices, and what is written of them."""

    images: list[FilePath]
    names: list[str]
    labels: Path
    overlay: Path
    probabilities: Path | None
    folders: bool = False  # whether those on the way may be made

    @property
    def paths(self) -> list[Path]:
        return [self.labels, self.overlay, *filter(None, [self.probabilities])]

    def make_folders(self) -> None:
        for path in self.paths * self.folders:
            path.parent.mkdir(parents=True, exist_ok=True)

    def absolute(self) -> Outputs:
        """For a process in another working folder."""
        path = str(Path(self.images[0]).absolute())
        return self._replace(
            images=[
                replace(one, path=path) if isinstance(one, Slice) else path for one in self.images
            ],
            labels=self.labels.absolute(),
            overlay=self.overlay.absolute(),
            probabilities=self.probabilities and self.probabilities.absolute(),
        )


def plan_outputs(
    sources: Sequence[Path],
    output: Path,
    overlay: Path | None,
    probabilities: bool,
    scribbles: Path | None,
) -> list[Outputs]:
    """One file's labels go to the file ``output``, unless that is a folder. Others' go into one."""
    if len(sources) == 1 and not _is_list(sources[0]) and output.suffix and not output.is_dir():
        overlay = overlay or output.with_name(f"{output.stem}-overlay.png")
        chances = output.with_name(f"{output.stem}-probabilities.tif") if probabilities else None
        return [_outputs(str(sources[0]), output, overlay, chances, False)]
    if output.is_file() or output.suffix.lower() in (".png", ".tif", ".tiff"):
        raise InputError(f"{output}: the output of several images is a folder")
    plans, seen = [], set()
    for source in sources:
        for file in images_beside(source, output, overlay, scribbles):
            if (real := os.path.realpath(file)) in seen:
                continue
            seen.add(real)
            inner = Path(file).parent.relative_to(source) if _is_folder(source) else Path()
            name = stem(file)
            labels = output / inner / f"{name}.tif"
            if labels.parent.resolve() == Path(file).parent.resolve():
                raise InputError(f"{output}: holds the images; give the labels their own folder")
            picture = (overlay or output / "overlays") / inner / f"{name}-overlay.png"
            chances = output / "probabilities" / inner / f"{name}-probabilities.tif"
            plans.append(_outputs(file, labels, picture, chances if probabilities else None, True))
    return plans


def check_outputs(plans: Sequence[Outputs], inputs: Iterable[FilePath], table: Path | None) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    files = {os.fspath(one) for one in [*inputs, *(plan.images[0] for plan in plans)]}
    read = {_identity(file): file for file in files}
    owners: dict[str, Outputs] = {}
    for plan in plans:
        check_exact(plan.labels, deep=False)
        if len(plan.images) > 1 and not is_tiff(plan.labels):
            raise InputError(f"{plan.labels}: only .tif or .tiff can hold the labels of a stack")
        for path in plan.paths:
            if other := owners.get(key := os.path.realpath(path).casefold()):
                if other is plan:
                    raise InputError(f"{path}: the overlay would replace the output")
                both = " and ".join(os.fspath(one.images[0]) for one in (other, plan))
                raise InputError(f"{path}: both {both} would be written there; rename one")
            owners[key] = plan
            if path.exists() and (source := read.get(_identity(path))):
                raise InputError(f"{path}: the output would replace the input {source}")
    check_format(plans[0].overlay)
    if table and os.path.realpath(table).casefold() in owners:
        raise InputError(f"{table}: the table would replace an output")
    made = {folder.resolve() for plan in plans if plan.folders for folder in plan.labels.parents}
    for path in [*plans[0].paths, *filter(None, [table])]:
        if path.parent.exists() or not (
            plans[0].folders and (path != table or path.parent.resolve() in made)
        ):
            check_output(path, read.values())


def _outputs(
    file: str, labels: Path, overlay: Path, chances: Path | None, folders: bool
) -> Outputs:
    images = expand([file])
    return Outputs(images, list(map(str, images)), labels, overlay, chances, folders)


def _is_folder(source: Path) -> bool:
    return source.is_dir() and not is_zarr_folder(source)


def _is_list(source: Path) -> bool:
    return _is_folder(source) or find_images(source) != [str(source)]


def _identity(path: FilePath) -> object:
    """The same for every name of a file."""
    try:
        status = Path(path).stat()
    except OSError:
        return path
    return status.st_dev, status.st_ino
