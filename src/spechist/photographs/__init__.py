"""Six photographs of textures to try things on. ``CREDITS.md`` names their makers."""

from pathlib import Path


def folder() -> Path:
    """A folder per class, each with one grey 512 x 512 photograph, such as ``brick/brick.png``.

    Examples
    --------
    >>> sorted(path.parent.name for path in folder().glob("*/*.png"))
    ['brick', 'galaxies', 'grass', 'gravel', 'retina', 'tissue']
    """
    return Path(__file__).with_name("textures")
