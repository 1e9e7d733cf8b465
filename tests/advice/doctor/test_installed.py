import zipfile

from harness.advice.doctor.installed import read_installed
from harness.advice.doctor.workshop import what_matters
from tests.support.index import make_wheel


def test_a_copy_holds_what_profiling_needs_and_what_the_traceback_names(tmp_path):
    needs = {
        "xprof": ["Etils[epath]>=2", "absent", "legacy; python_version < '3.7'"],
        "etils": ["zipp; extra == 'epath'", "pandas; extra == 'all'"],
        **{name: [] for name in ("zipp", "pandas", "legacy", "setuptools", "meddler")},
    }
    for name, requires in needs.items():
        with zipfile.ZipFile(make_wheel(tmp_path, name, "1.0+local", requires=requires)) as wheel:
            wheel.extractall(tmp_path / "site")
    (tmp_path / "site" / "half_removed-1.dist-info").mkdir()
    installed = read_installed("3.9.1", [tmp_path / "site"])
    log = 'Traceback (most recent call last):\n  File "C:\\env\\Lib\\site-packages\\meddler.py", line 1\nKeyError: 1'
    assert what_matters(installed, log) == dict.fromkeys(["etils", "meddler", "setuptools", "xprof", "zipp"], "1.0")
    assert sorted(map(str, installed.unmet())) == ["absent", "etils[epath]>=2"]
