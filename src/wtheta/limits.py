"""The sizes of a job that are refused from its settings alone, before any file is read."""

from wtheta.errors import InputError

MAX_TRACERS = 100
MAX_POINTS = 10_000
MAX_PATCHES = 2000
MAX_MAPS = 200
MAX_FIT_NSIDE = 1024
MAX_MOCKS = 10**6


def check_vector_size(n_tracers: int, n_angles: int, *, cross: bool) -> None:
    """The limit on the points is for their covariance, which is dense."""
    if n_tracers > MAX_TRACERS:
        raise InputError(f"There are {n_tracers:,} redshift bins. Give at most {MAX_TRACERS}.")
    points = n_angles * (n_tracers * (n_tracers + 1) // 2 if cross else n_tracers)
    if points > MAX_POINTS:
        raise InputError(
            f"w(theta) would have {points:,} points, and the limit is {MAX_POINTS:,}. Use fewer "
            f"angular or redshift bins{', or no cross-correlations' if cross else ''}."
        )


def check_patch_count(count: int) -> None:
    if not 2 <= count <= MAX_PATCHES:
        raise InputError(f"A jackknife takes 2 to {MAX_PATCHES} patches, not {count}.")


def check_mock_count(count: int, least: int = 1) -> None:
    if not least <= count <= MAX_MOCKS:
        raise InputError(f"The number of mocks is {count}. Give {least} to {MAX_MOCKS:,}.")


def count_templates(n_maps: int, second_order: str) -> int:
    """The maps with their second-order terms."""
    return n_maps + {"squares": n_maps, "all": n_maps * (n_maps + 1) // 2}.get(second_order, 0)


def check_map_count(n_maps: int, second_order: str = "none") -> None:
    if (count := count_templates(n_maps, second_order)) > MAX_MAPS:
        terms = ", with their second-order terms" if count > n_maps else ""
        raise InputError(f"There are {count:,} maps{terms}. Give at most {MAX_MAPS} maps.")


def check_fit_nside(nside: int) -> None:
    if not 1 <= nside <= MAX_FIT_NSIDE or nside & (nside - 1):
        raise InputError(
            f"The fit's nside is {nside}. Give --nside as a power of two, at most {MAX_FIT_NSIDE}: "
            "the weights keep the maps' full resolution."
        )
