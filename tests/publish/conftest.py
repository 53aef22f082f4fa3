import pytest

from support.servers import s3_server, use_environment


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def dest(tmp_path):
    return tmp_path / "équipe channel"


@pytest.fixture
def publish(winsmith, output, dest):
    def run(*arguments, to=dest, source=output):
        return winsmith("publish", to, "--output", source, *arguments)

    return run


@pytest.fixture(scope="session")
def seaweedfs(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture
def s3(seaweedfs, monkeypatch):
    use_environment(monkeypatch, seaweedfs.environment())
    return seaweedfs
