"""Compare `measure` on the reference workloads with direct integration over the mask.

    python benchmarks/measure_accuracy.py

The integration takes about half an hour of CPU and 7 GB.
"""

import numpy as np
import ring_integral
import workloads

from wtheta.measure import measure

# Below this the bins are so narrow that the integration needs lines finer than the mask's pixels.
FINE_BELOW_DEG = 0.27


def direct_terms(catalog, footprint, edges):
    split = max(0, np.searchsorted(edges, FINE_BELOW_DEG) - 1)
    terms = [ring_integral.mask_terms(catalog, footprint, edges[split:], 4096, 2048)]
    if split:
        terms.insert(
            0, ring_integral.mask_terms(catalog, footprint, edges[: split + 1], 16384, 4096)
        )
    return np.hstack(terms)


def main():
    catalog, footprint = workloads.reference()
    for name, bins in workloads.BINS.items():
        dr, rr = direct_terms(catalog, footprint, bins.edges_deg)
        result = measure(catalog, footprint, bins, jackknife=200)
        error = result.w - (result.dd - 2 * dr + rr) / rr
        for label, covariance in {
            "shot noise alone": np.diag(result.shot_sigma**2),
            "jackknife covariance": result.jackknife.covariance,
        }.items():
            worst = np.abs(error / np.sqrt(np.diag(covariance))).max()
            chi2 = error @ np.linalg.solve(covariance, error)
            print(
                f"{name}, against {label}: worst bin {worst:.3f} sigma, chi2 {chi2:.4f}", flush=True
            )


if __name__ == "__main__":
    main()
