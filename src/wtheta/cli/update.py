"""Copy a 3x2pt file with a new w(theta), and add C_stat and C_sys to its covariance."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wtheta.cli.data_options import UNITS, add_theta_unit
from wtheta.cli.outcome import Outcome

_COLUMNS = {
    "tracers": ("in the file", ""),
    "new_tracers": ("taken from", ""),
    "points": ("points", "d"),
    "chi2_added": ("chi2 of the change: stat+sys", ".2f"),
    "chi2_total": ("total", ".3f"),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a SACC or CosmoSIS two-point file; never changed")
    add("data", nargs="+", type=Path, metavar="DATA", help="the new w(theta), as wtheta run wrote")
    add("--out", required=True, type=Path, metavar="FILE", help="the copy, in the same format")
    add(
        "--tracers",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="NAME,NAME,...",
        help="the file's name for each new redshift bin (default: by name, n(z), then order)",
    )
    add_theta_unit(add)
    add("--file-unit", choices=UNITS, help="of the angles in FILE, if DATA's text has another")


def run(arguments: Namespace) -> Outcome:
    from wtheta.io.blind import stays_blind
    from wtheta.io.convert import check_distinct
    from wtheta.io.exchange import format_of
    from wtheta.io.update import update_file
    from wtheta.io.vectors_load import load_data_vector
    from wtheta.report.text import text_table

    check_distinct(arguments.out, arguments.data)
    vector = load_data_vector(arguments.data, theta_unit=arguments.theta_unit)
    # With text data, the unit is theirs.
    is_text = format_of(arguments.data[0]) == "text"
    update = update_file(
        arguments.file,
        vector,
        arguments.out,
        tracers=arguments.tracers,
        theta_unit=arguments.file_unit or (None if is_text else arguments.theta_unit),
        blind=stays_blind(arguments.data),
    )
    rows = update.changes()
    added = " and ".join(f"C_{key}" for key in update.added) or "nothing"
    summary = (
        f"{text_table(rows, _COLUMNS)}\n"
        f"Wrote {arguments.out}, with {len(update.after)} new points of w(theta), and {added} "
        "added to their covariance."
    )
    fields = {"out": str(arguments.out), "points": len(update.after), "added": update.added}
    return Outcome(fields | {"changes": rows}, summary)
