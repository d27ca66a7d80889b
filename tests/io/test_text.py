import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from wtheta.errors import InputError
from wtheta.io.text import read_numbers


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "w.txt").write_bytes(text.encode(encoding))
        return read_numbers(tmp_path / "w.txt")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "0.5 -1e-3\n1.5 2",
        "\ufefftheta,w\r\n0.5,-1e-3\r\n,\r\n1.5,2\r\n",
        "DES Y6, 2024 release\n\ntheta;w\n0.5;-1e-3;\n1.5;2;\n",
        "Bin 1\n 0.5\t\t-1D-3 # first\n  \n# 1.0 7\n1.5 \t2\n",
        '"theta","w"\r"0.5","\u22120.001"\r"1.5","2"\r',
        ",theta,w\n0,0.5,-0.001\n1,1.5,2\n",
        "0.5, -0.001\n1.5, 2\n",
        "| theta | w |\n| 0.5 | -0.001 |\n| 1.5 | 2 |\n",
    ],
)
def test_spellings_of_one_table(read, text):
    assert read(text).tolist() == [[0.5, -0.001], [1.5, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5 O.1\n1.5 0.2\n2.5 0.3\n", "line 1, column 2 holds 'O.1'"),
        ("0.5\n1.5 0.2\n2.5 0.3\n", "line 1 has 1 entries"),
        ("0.5 0.1\n1.5 0.2 7\n2.5 0.3\n", "line 2 has 3 entries"),
        ("t,w\n0.5,\n1.5,0.2\n", "line 2, column w is empty"),
        ("z,a,b\n0.5,,1\n1.5,,2\n", "column a is empty"),
        ("t,w\n0.5,0.1\n#N/A,0.2\n", "line 3, column t holds '#N/A'"),
        ("0,5;0,1\n1,5;0,2\n", "decimal point"),
        ("# nothing\n", "no rows"),
    ],
)
def test_no_row_is_dropped(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_encodings(read):
    assert read("# \xe9\xb0\n1 2\n", "latin-1").tolist() == [[1, 2]]
    with pytest.raises(InputError, match="UTF-8"):
        read("1 2\n", "utf-16")


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats()),
    st.sampled_from([" ", ",", ";", "\t", ", "]),
    st.sampled_from(["", "made for a test"]),
)
def test_what_numpy_writes(tmp_path_factory, numbers, delimiter, header):
    path = tmp_path_factory.mktemp("text") / "m.txt"
    np.savetxt(path, numbers, delimiter=delimiter, header=header)
    np.testing.assert_array_equal(read_numbers(path), numbers)


def test_public_files(data):
    paths = [
        *data.glob("des-y6-bao/*/*.txt"),
        *data.glob("mr19/*.D?"),
        *data.glob("*/*nz_lens.dat"),
    ]
    assert len(paths) > 15
    for path in paths:
        np.testing.assert_array_equal(read_numbers(path), np.loadtxt(path, ndmin=2))
