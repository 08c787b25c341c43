"""Locales whose currencies have other signs and numbers of decimals."""

import subprocess
from pathlib import Path

import pytest

CURRENCIES = {"two": 2, "none": 0, "three": 3}


def compile_currency(folder: Path, name: str, decimals: int):
    """A locale with a decimal comma and a sign of its own, which needs no system's sources."""
    source = folder / f"{name}.source"
    source.write_text(f"""LC_MONETARY
int_curr_symbol "EUR "\ncurrency_symbol "E"\nmon_decimal_point ","\nmon_thousands_sep "."
mon_grouping 3\npositive_sign ""\nnegative_sign "-"
int_frac_digits {decimals}\nfrac_digits {decimals}
p_cs_precedes 0\np_sep_by_space 1\nn_cs_precedes 0\nn_sep_by_space 1\np_sign_posn 1\nn_sign_posn 1
END LC_MONETARY\n""")
    # It warns of the categories that are left out.
    subprocess.run(["localedef", "-c", "-i", source, folder / name], capture_output=True)
    if not (folder / name / "LC_MONETARY").exists():
        pytest.skip("needs localedef and its character maps")


def offer_currencies(installation, monkeypatch):
    """Servers that start from now on have them."""
    folder = installation.new_directory()
    for name, decimals in CURRENCIES.items():
        compile_currency(folder, name, decimals)
    monkeypatch.setenv("LOCPATH", str(folder))
