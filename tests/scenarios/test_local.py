import pytest


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["workload=train.py"], "workload needs expect-op"),
        (["workload=absent.py", "expect-op=x"], "absent.py"),
        (["api=kersa"], "keras"),
    ],
)
def test_bad_options_are_refused_before_anything_is_downloaded(cli, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").touch()
    ran = cli("check", "local", "--target", "tensorflow-cpu==2.15.1", *(f"--set={each}" for each in settings))
    assert ran.code == 2
    assert message in ran.err
