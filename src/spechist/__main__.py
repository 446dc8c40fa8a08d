"""``python -m spechist`` is the ``spechist`` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="spechist")
