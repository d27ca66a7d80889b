"""Equally weighted samples of a posterior, in the plain text that GetDist reads."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wtheta.arrays import Floats
from wtheta.io.atomic import atomic_file

SUFFIXES = (".txt", ".paramnames", ".ranges")


def write_chain(
    root: Path,
    samples: Floats,
    minus_log_posterior: Floats,
    labels: Mapping[str, str],
    ranges: Mapping[str, tuple[float, float]],
) -> None:
    """Write `root` with each of `SUFFIXES`, for ``getdist.loadMCSamples(root)``.

    `labels` maps each column's name to its LaTeX. A name that ends in * is derived. `ranges` holds
    the hard bounds, which may be infinite.
    """
    table, names, bounds = (root.with_name(root.name + suffix) for suffix in SUFFIXES)
    with atomic_file(table) as draft:
        columns = [np.ones(len(samples)), minus_log_posterior, samples]
        header = f"wtheta-chain 1: weight minuslogpost {' '.join(labels)}"
        np.savetxt(draft, np.column_stack(columns), "%.9g", header=header)
    with atomic_file(names) as draft:
        draft.write_text("".join(f"{name}\t{label}\n" for name, label in labels.items()), "utf-8")
    with atomic_file(bounds) as draft:
        lines = [
            " ".join([name, *(f"{end:.9g}" if np.isfinite(end) else "N" for end in ends)])
            for name, ends in ranges.items()
        ]
        draft.write_text("\n".join(lines) + "\n", "utf-8")
