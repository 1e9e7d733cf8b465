import io
import tarfile

from harness.hosts.docker.container import unpack_plain_files


def test_only_plain_files_leave_a_container_and_only_into_the_given_folder(tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as files:
        link = tarfile.TarInfo("logdir/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        for entry in (link, tarfile.TarInfo("logdir/../outside"), tarfile.TarInfo("logdir/run/host.xplane.pb")):
            files.addfile(entry)
    archive.seek(0)

    with tarfile.open(fileobj=archive) as files:
        assert unpack_plain_files(files, tmp_path / "out")

    found = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*"))
    assert found == ["out", "out/run", "out/run/host.xplane.pb"]
