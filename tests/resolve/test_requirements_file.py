import pytest

from winsmith.base.errors import UsageError, WinsmithError
from winsmith.resolve.dependency_files import read_dependencies

HASH = "ab" * 32
TEXT = f"""\
# A comment that ends in a backslash \\
Pillow>=12  # and one after it
requests[socks] ==2.* ; sys_platform == "win32" \\
    --hash=sha256:{HASH.upper()} \\
    --hash sha256:{"cd" * 32}
    # via nothing
-r more\\base.txt
--constraint=limits.txt
--only-binary :all:
--pre --extra-index-url https://me:${{INDEX_PASSWORD}}@index.example/simple
--index-url https://main.example/simple --trusted-host main.example
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, encoding="utf-8"):
        (tmp_path / "requirements.txt").write_bytes(text.encode(encoding))
        return read_dependencies([tmp_path / "requirements.txt"])

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_write_it(read, tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("INDEX_PASSWORD", "secret")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base.txt").write_bytes(b"six\n-c ../limits.txt")
    (tmp_path / "limits.txt").write_bytes(b"idna<4")
    found = read(TEXT.replace("\n", "\r\n"), encoding)
    assert [line.split()[0] for line in found.requirements[:3]] == [
        "Pillow>=12",
        "requests[socks]",
        "six",
    ]
    assert found.constraints == ["idna<4"]
    assert found.hashes == {"requests": {f"sha256:{HASH}", "sha256:" + "cd" * 32}}
    assert found.indexes.main == "https://main.example/simple"
    assert found.indexes.extra == ["https://index.example/simple"]
    assert (found.arguments, found.only_binary) == (["--prerelease=allow"], [":all:"])


@pytest.mark.parametrize("head", ["", "#" * 60 + "\n", "# a note \n" * 40])
def test_a_file_that_uv_can_read_is_given_to_uv_as_it_is(read, tmp_path, head):
    found = read(head + "six\r\n-e .[dev]\n./my wheels/a-1-py3-none-any.whl\n-f links\n")
    assert (found.arguments, found.requirements) == ([str(tmp_path / "requirements.txt")], [])


@pytest.mark.parametrize(
    ("line", "for_uv"),
    [
        ("-e .\\part[dev]", "-e HERE/part[dev]"),
        ("libs\\my part ; os_name == 'nt'", "HERE/libs/my%20part ; os_name == 'nt'"),
        ("part @ file:libs\\part", "part @ HERE/libs/part"),
        ('"libs/my part"', "HERE/libs/my%20part"),
        ("part==1 --config-settings=a=b", "part==1"),
    ],
)
def test_pips_forms_that_uv_lacks(read, tmp_path, line, for_uv):
    assert read(line).requirements == [for_uv.replace("HERE", tmp_path.resolve().as_uri())]


def test_every_option_that_cannot_be_followed_is_named(read):
    with pytest.raises(WinsmithError, match=r"(?s)line 2: .*line 3: ") as raised:
        read("six\n--global-option\n--proxy https://me:secret@a.example")
    assert "secret" not in str(raised.value)


def test_a_file_that_is_included_many_times_is_read_once(read, tmp_path):
    for number in range(30):
        (tmp_path / f"{number}.txt").write_text(f"-r {number + 1}.txt\n" * 2, "utf-8")
    (tmp_path / "30.txt").write_text("six", "utf-8")
    assert read("-r 0.txt").requirements == ["six"]


def test_includes_have_a_limit(read, tmp_path):
    for number in range(200):
        (tmp_path / f"{number}.txt").write_text(f"-r {number + 1}.txt", "utf-8")
    with pytest.raises(UsageError, match="more than 100 includes deep"):
        read("-r 0.txt")


@pytest.mark.parametrize(
    ("text", "message"), [("-r requirements.txt", "includes itself"), ("-c absent", "can't read")]
)
def test_a_bad_include(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_an_index_after_a_requirement_counts_as_an_extra_one(read):
    found = read(
        f"ours==1 --index-url=https://team.example/simple --hash=sha256:{HASH}\n"
        "torch ; os_name == 'nt' -i https://download.pytorch.org/whl/cu121 -f 'my wheels'\n"
    )
    assert found.requirements[0] == f"ours==1 --hash=sha256:{HASH}"
    assert "torch ; os_name == 'nt'" in found.requirements
    assert (found.indexes.main, found.indexes.extra) == (None, ["https://team.example/simple"])
    assert list(found.vendors) == ["https://download.pytorch.org/whl/cu121"]
    assert len(found.indexes.links) == 1 and not found.arguments
