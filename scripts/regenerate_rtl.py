"""Writes rtl/ again from the models in it: `make rtl`."""

import shutil
import sys
import tempfile
from pathlib import Path

import fthw

RTL = Path(__file__).parents[1] / "rtl"


def regenerate(destination: Path) -> None:
    for model in sorted(RTL.glob("*/model.fthw")):
        name = model.parent.name
        (destination / name).mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            fthw.export(fthw.Design(fthw.load(model), name=name), folder)
            for file in (f"{name}.v", f"{name}.h", "manifest.json", "model.fthw"):
                shutil.copy(Path(folder, file), destination / name)


if __name__ == "__main__":
    regenerate(Path(sys.argv[1]) if sys.argv[1:] else RTL)
