"""A folder, a zip and a tar.gz hold the same model, and nothing outside them is reached."""

import bz2
import gzip
import lzma
import tarfile
import zipfile

import pytest

from graphdef_ir import GraphDefError, Limits, TooLargeError, import_json, inspect_model
from graphdef_ir.converter.protos import archives
from graphdef_ir.converter.protos.sources import open_model
from tests.support.checkpoints import contents, tarred, zipped


def saved(tag):
    return f'meta_graphs {{ meta_info_def {{ tags: "{tag}" }} }}'.encode()


MODEL, OTHER = saved("chosen"), saved("other")
NAME = "saved_model.pbtxt"


@pytest.fixture(params=["folder", "zip", "tar.gz", "tar", "zip file", "tar.gz file"])
def pack(request, tmp_path):
    def pack(files):
        if request.param == "folder":
            for name, data in files.items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_bytes(data)
            return tmp_path
        mode = "w" if request.param == "tar" else "w:gz"
        data = zipped(files) if "zip" in request.param else tarred(files, mode)
        (tmp_path / "upload").write_bytes(data)
        return tmp_path / "upload" if "file" in request.param else data

    return pack


def refusal(source):
    with pytest.raises(GraphDefError) as raised:
        import_json(source)
    return raised.value.diagnostics[0]


@pytest.mark.parametrize(
    "files",
    [
        {NAME: MODEL, f"assets/{NAME}": OTHER},
        {f"./{NAME}": MODEL},
        {f"my modèle/{NAME}": MODEL, "README": b"", "docs/graph.pb": b""},
        {f"m/{NAME}": MODEL, f"__MACOSX/{NAME}": OTHER, f"__MACOSX/m/._{NAME}": b"\0\5"},
        {f"m/9/{NAME}": OTHER, f"m/00010/{NAME}": MODEL, "m/11/unfinished": b""},
        {"m/a.meta": MODEL, "m/._a.meta": b"\0\5", "m/graph.pbtxt": OTHER},
        {
            "1.meta": MODEL,
            "2.meta": OTHER,
            "checkpoint": b'model_checkpoint_path: "C:\\\\x\\\\1"\r\n',
        },
        {"m/graph.pb": MODEL, "m/labels.pbtxt": OTHER, "m/c.index": b""},
    ],
    ids=["top", "dot", "wrapped", "macos", "versions", "meta", "state", "graph"],
)
def test_the_model_is_found(pack, files):
    source = pack(files)
    assert import_json(source) == import_json(MODEL)
    assert inspect_model(source).tags == ["chosen"]


@pytest.mark.parametrize("packed", [zipped, tarred])
@pytest.mark.parametrize("path", ["../m", "./../../m", "/home/me/.cache/m"])
def test_the_path_that_was_packed_does_no_harm(packed, path):
    assert import_json(packed({f"{path}/{NAME}": MODEL})) == import_json(MODEL)


def test_a_hidden_folder_beside_others_is_passed_over(pack):
    assert inspect_model(pack({f".old/{NAME}": OTHER, f"m/{NAME}": MODEL})).tags == ["chosen"]


def test_two_models_are_both_named(pack):
    found = refusal(pack({f"a/{NAME}": MODEL, f"b/{NAME}": OTHER}))
    assert found.code == "ambiguous-source"
    assert f"a/{NAME}" in found.message
    assert f"b/{NAME}" in found.message


def test_no_name_leads_out_of_the_models_folder(pack, tmp_path):
    files = open_model(pack({f"m/{NAME}": MODEL, "m/assets/a": b"abc", "secret": b"s"})).files
    assert sorted(files.walk()) == ["assets/a", NAME]
    assert files.read("assets/./a", 1, 2) == b"bc"
    for name in ("../secret", "assets/../../secret", f"{tmp_path}/secret", "a\0", "", "x" * 5000):
        with pytest.raises(GraphDefError, match="is missing"):
            files.read(name)


def test_links_and_names_in_an_archive_stay_inside_it(tmp_path):
    (tmp_path / "secret").write_text("s")
    outside = {"m/abs": f"{tmp_path}/secret", "m/up": "../../secret", "m/loop": "loop"}
    files = {"blob": MODEL, f"m/{NAME}": "../blob", **outside, "m/../../out": b"x"}
    (tmp_path / "m.tgz").write_bytes(tarred(files))
    opened = open_model(tmp_path / "m.tgz")
    assert opened.read() == MODEL
    for name, target in outside.items():
        with pytest.raises(GraphDefError, match=f"links to '{target}'"):
            opened.files.read(name.removeprefix("m/"))
    with pytest.raises(GraphDefError, match="no file in the archive"):
        [*opened.files.walk()]
    assert sorted(contents(tmp_path)) == ["m.tgz", "secret"]


def test_names_as_other_tools_write_them():
    assert open_model(zipped({f"m\\{NAME}": MODEL, "m\\assets\\a": b"1"})).files.read("assets/a")
    unflagged = zipped({NAME: MODEL, "XX": b"1"}).replace(b"XX", "é".encode())
    assert "é" in open_model(unflagged).files


@pytest.mark.parametrize("archive", [zipped, tarred])
def test_the_limit_counts_the_unpacked_size(archive):
    data = archive({NAME: MODEL, "a": bytes(50_000), "b": bytes(50_000)})
    size = 100_000 + len(MODEL)
    assert len(data) < 1000
    assert import_json(data, limits=Limits(max_unpacked=size))
    with pytest.raises(TooLargeError, match="max_unpacked"):
        import_json(data, limits=Limits(max_unpacked=size - 1))


def test_a_link_counts_as_a_copy():
    data = tarred({NAME: MODEL, "a": bytes(1000), "b": "a"})
    assert import_json(data, limits=Limits(max_unpacked=2100))
    with pytest.raises(TooLargeError):
        import_json(data, limits=Limits(max_unpacked=2000))


def test_a_tar_is_refused_on_the_word_of_its_header():
    info = tarfile.TarInfo("large")
    info.size = 2**40
    assert refusal(gzip.compress(info.tobuf(tarfile.GNU_FORMAT))).code == "archive-too-large"
    info.type = tarfile.XHDTYPE
    assert "too long" in refusal(gzip.compress(info.tobuf(tarfile.GNU_FORMAT))).message


@pytest.mark.parametrize("archive", [zipped, tarred])
def test_too_many_files_are_refused(archive, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    assert import_json(archive({NAME: MODEL, "a": b""}))
    assert refusal(archive({NAME: MODEL, "a": b"", "b": b""})).code == "archive-too-large"


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (zipped({NAME: MODEL})[:-30], "damaged-file", "cut short"),
        (tarred({NAME: MODEL})[:-4], "damaged-file", "cut short"),
        (zipped({NAME: MODEL}, 0).replace(b"chosen", b"chosed"), "damaged-file", NAME),
        (zipped({NAME: MODEL}, zipfile.ZIP_BZIP2), "unsupported-format", "deflate"),
        (zipped({NAME: b"version https://git-lfs.github.com"}), "not-a-model", "Git LFS"),
        (lzma.compress(MODEL), "not-a-model", "packed with xz"),
        (bz2.compress(MODEL), "not-a-model", "make a zip or a tar.gz"),
        (tarred({"notes.txt": b""}), "not-a-model", "a tar archive without"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_with_the_cause(data, code, cause):
    found = refusal(data)
    assert found.code == code
    assert cause in found.message
