"""Made-up 3x2pt files, written without wtheta's writers."""

from dataclasses import dataclass, replace

import numpy as np
import sacc
from astropy.io import fits

Z = np.arange(0.005, 2, 0.01)
SACC_TYPES = {
    "xip": "galaxy_shear_xi_plus",
    "xim": "galaxy_shear_xi_minus",
    "gammat": "galaxy_shearDensity_xi_t",
    "wtheta": "galaxy_density_xi",
}
_QUANTITIES = {"xip": "G+R G+R", "xim": "G-R G-R", "gammat": "GPR G+R", "wtheta": "GPR GPR"}


def bump(mean, width):
    return np.exp(-0.5 * ((Z - mean) / width) ** 2)


@dataclass
class Survey:
    """Each row is (statistic, first bin, second bin, arcminutes), with the lens first."""

    lenses: list
    sources: list
    rows: list
    values: np.ndarray
    covariance: np.ndarray

    def select(self, order):
        return replace(
            self,
            rows=[self.rows[i] for i in order],
            values=self.values[order],
            covariance=self.covariance[np.ix_(order, order)],
        )

    def shuffled(self, seed=0):
        return self.select(np.random.default_rng(seed).permutation(len(self.rows)))

    def where(self, kind):
        return np.flatnonzero([row[0] == kind for row in self.rows])

    def as_sacc(self, lens_names=None, source_names=None, shear_first=False):
        lenses = lens_names or [f"lens{i}" for i in range(len(self.lenses))]
        sources = source_names or [f"src{i}" for i in range(len(self.sources))]
        content = sacc.Sacc()
        for name, nz in zip(lenses + sources, self.lenses + self.sources, strict=True):
            content.add_tracer("NZ", name, Z, nz)
        for (kind, a, b, theta), value in zip(self.rows, self.values, strict=True):
            pair = (
                (sources if kind in ("xip", "xim") else lenses)[a],
                (lenses if kind == "wtheta" else sources)[b],
            )
            pair = pair[::-1] if shear_first and kind == "gammat" else pair
            content.add_data_point(SACC_TYPES[kind], pair, value, theta=theta)
        content.add_covariance(self.covariance)
        return content

    def save_sacc(self, path, **options):
        content = self.as_sacc(**options)
        (content.save_hdf5 if path.suffix == ".hdf5" else content.save_fits)(str(path))
        return path

    def save_twopoint(self, path):
        """With odd names, angles in degrees, and the covariance's blocks in the reverse order."""
        kinds = [kind for kind in _QUANTITIES if self.where(kind).size]
        order = np.concatenate([self.where(kind) for kind in kinds[::-1]])
        image = fits.ImageHDU(self.covariance[np.ix_(order, order)], name="ERRORS")
        image.header["COVDATA"] = True
        hdus = [fits.PrimaryHDU(), image]
        for index, kind in enumerate(kinds[::-1]):
            image.header[f"NAME_{index}"] = f"MY_{kind.upper()}"
            image.header[f"STRT_{index}"] = list(order).index(self.where(kind)[0])
        for kind in kinds:
            _, a, b, theta = map(np.array, zip(*self.select(self.where(kind)).rows, strict=True))
            columns = [
                fits.Column("BIN1", "K", array=a + 1),
                fits.Column("BIN2", "K", array=b + 1),
                fits.Column("VALUE", "D", array=self.values[self.where(kind)]),
                fits.Column("ANG", "D", "deg", array=theta / 60),
            ]
            hdus.append(fits.BinTableHDU.from_columns(columns, name=f"MY_{kind}"))
            hdus[-1].header["2PTDATA"] = True
            for side, quantity in enumerate(_QUANTITIES[kind].split(), 1):
                hdus[-1].header[f"QUANT{side}"] = quantity
                hdus[-1].header[f"KERNEL_{side}"] = "nz_red" if quantity == "GPR" else "nz_shapes"
        for name, nzs in (("nz_red", self.lenses), ("nz_shapes", self.sources)):
            table = {"Z_LOW": Z - 0.005, "Z_MID": Z, "Z_HIGH": Z + 0.005}
            table |= {f"BIN{number}": nz for number, nz in enumerate(nzs, 1)}
            columns = [fits.Column(key, "D", array=each) for key, each in table.items()]
            hdus.append(fits.BinTableHDU.from_columns(columns, name=name))
            hdus[-1].header["NZDATA"] = True
        fits.HDUList(hdus).writeto(path)
        return path

    def save(self, path):
        return self.save_twopoint(path) if path.suffix == ".fits" else self.save_sacc(path)


def random_covariance(size, rng):
    root = rng.normal(size=(size, 2 * size))
    return root @ root.T / (2 * size)


def make_survey(lens_z=(0.4, 0.7), source_z=(0.6, 1.0), theta=(50, 80, 128, 205), seed=0):
    """Random values and covariance, on scales where the model holds."""
    shear = [(a, b) for a in range(len(source_z)) for b in range(a, len(source_z))]
    pairs = {
        "xip": shear,
        "xim": shear,
        "gammat": [(a, b) for a in range(len(lens_z)) for b in range(len(source_z))],
        "wtheta": [(a, a) for a in range(len(lens_z))],
    }
    rows = [(kind, *pair, float(t)) for kind in pairs for pair in pairs[kind] for t in theta]
    rng = np.random.default_rng(seed)
    return Survey(
        [bump(z, 0.05) for z in lens_z],
        [bump(z, 0.15) for z in source_z],
        rows,
        rng.normal(size=len(rows)),
        random_covariance(len(rows), rng),
    )
