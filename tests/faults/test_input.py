"""The whole program, given a matrix file with mistakes."""

MATRIX = """\
stacks:
  old: {pakages: [tensorflow==1.15.2]}
  new: {packages: [tensorflow-cpu=2.15.1]}
suites:
  all:
    - {scenario: local, target: nwe}
"""


def test_mistakes_come_together_with_file_line_and_suggestion_and_nothing_is_written(profmatrix, tmp_path):
    (tmp_path / "matrix.yaml").write_text(MATRIX, encoding="utf-16", newline="\r\n")
    ran = profmatrix("run")
    assert (ran.code, ran.out) == (2, "")
    lines = ran.err.removeprefix("profmatrix: ").splitlines()
    assert [line.partition(": ")[0] for line in lines] == ["matrix.yaml:2", "matrix.yaml:3", "matrix.yaml:6"]
    assert all("did you mean" in line for line in lines)
    assert [path.name for path in tmp_path.iterdir()] == ["matrix.yaml"]
