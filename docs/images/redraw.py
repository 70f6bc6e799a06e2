"""Redraw the gallery's pictures as small PNGs: those of the examples named, or else all."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

IMAGES = Path(__file__).resolve().parent
EXAMPLES = IMAGES.parents[1] / "examples"

for name in sys.argv[1:] or sorted(script.stem for script in EXAMPLES.glob("*.py")):
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, EXAMPLES / f"{name}.py"], cwd=scratch, check=True)
        picture = Image.open(Path(scratch, f"{name}.png")).convert("RGB")
    picture.thumbnail((1300, 1300), Image.Resampling.LANCZOS)
    picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1000)
    picture.save(IMAGES / f"{name}.png", optimize=True)
