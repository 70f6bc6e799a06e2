"""How often the 95% answers hold the truth, by simulation.

Run as `python tests/benchmarks/questions_coverage.py [repeats [scene]]`.
With `Flat()` at the true degree the rates should be 0.95. The default fit must also find the
degree, and its prior shrinks, so its rates on any one fixed curve are only near that.
"""

import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.question_coverage import SCENES, coverage


def main(repeats=2000, only=None):
    warnings.filterwarnings("ignore", ".*reading")
    print(f"{repeats} repeats; Monte Carlo error {(0.95 * 0.05 / repeats) ** 0.5:.3f}")
    for name, scene in SCENES.items() if only is None else [list(SCENES.items())[only]]:
        rates = coverage(scene, repeats, seed=1)
        print(name + "\n  " + ", ".join(f"{what} {rate:.3f}" for what, rate in rates.items()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
