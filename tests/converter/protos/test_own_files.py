"""A model means its own files and its latest checkpoint, or is refused quickly and by name."""

import shutil
import tarfile
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

from graphdef_ir import (
    GraphDefError,
    diff_models,
    freeze_model,
    import_json,
    import_model,
    read_variables,
)
from graphdef_ir.converter.protos import archives, foreign
from graphdef_ir.converter.protos.sources import open_model
from graphdef_ir.converter.serde.checkpoints.opening import checkpoint_of
from graphdef_ir.converter.serde.numpy_files import npz_of
from tests.support.checkpoints import contents, save, save_training, tarred, zipped
from tests.support.command import run

MODEL = b'meta_graphs { meta_info_def { tags: "serve" } }'
NAME = "saved_model.pbtxt"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    """A `str` in place of bytes is the target of a link."""
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        (Path(name).symlink_to if isinstance(data, str) else Path(name).write_bytes)(data)


def remove(folder, pattern):
    for path in Path(folder).glob(pattern):
        path.unlink()


def refusal(call, *arguments):
    with pytest.raises(GraphDefError) as raised:
        call(*arguments)
    return raised.value.diagnostics[0]


def frozen_weight(model):
    nodes = import_model(freeze_model(model, extract=["y"]).model).graph.nodes
    [weight] = [node.attrs["value"].tensor.numpy() for node in nodes if node.op == "Const"]
    return weight


@pytest.mark.parametrize("without_meta", ["m-[12].meta", "m-2.meta"])
def test_a_folder_means_the_checkpoint_that_its_state_file_names(without_meta):
    for folder, last in (("a", 9.0), ("b", 7.0)):
        save_training(f"{folder}/m", 1.0, 2.0, last)
        remove(folder, without_meta)
    for model in ("a", zipped(contents("a", "a/"))):
        assert frozen_weight(model) == read_variables(model)["w"] == 9
        assert checkpoint_of(open_model(model)).shown == "a/m-2"
        assert "by 2" in diff_models(model, "b").changes[-1].message
    assert frozen_weight("a/m-0.meta") == read_variables("a/m-0.meta")["w"] == 1
    assert diff_models("a/m-0.meta", "b/m-0.meta").same


def test_no_older_checkpoint_stands_in_for_a_missing_one():
    save_training("a/m", 1.0, 2.0)
    remove("a", "m-1.*")
    for call in (frozen_weight, read_variables, lambda model: diff_models(model, model)):
        assert "'a/m-1.index' is missing" in refusal(call, "a").message
    assert import_model("a").graph.nodes
    remove("a", "checkpoint")
    assert frozen_weight("a") == 1


def test_a_state_file_may_name_a_checkpoint_in_an_inner_folder():
    save("a/m", w=1.0)
    save("a/best/m", w=2.0)
    write({"a/checkpoint": b'model_checkpoint_path: "best/m"'})
    assert read_variables("a")["w"] == 2


def test_folders_without_their_checkpoints_are_not_the_same():
    save_training("a/m", 1.0)
    write({"b/m-0.meta": Path("a/m-0.meta").read_bytes()})
    run("diff a a")
    for line in ("diff a b", "diff b b"):
        run(line, status=2)
    assert diff_models("a", "b/m-0.meta").not_compared


def test_files_stay_where_they_were_opened(monkeypatch):
    write({f"m/3/{NAME}": MODEL, "m/3/assets/a": b"own", "other/m/3/assets/a": b"other"})
    found, named = open_model("m"), open_model(f"m/3/{NAME}")
    monkeypatch.chdir("other")
    assert (found.version, named.version) == ("3", None)
    for model in (found, named):
        assert (model.read(), model.files.read("assets/a")) == (MODEL, b"own")
        assert model.files.spell("assets/a") == "m/3/assets/a"


@pytest.mark.parametrize("given", [".", "m", f"m/{NAME}"])
@pytest.mark.parametrize(
    "link", [{"m/assets/a": "../../secret/a"}, {"m/assets": "../secret"}, {"m/assets/a": "../.k/a"}]
)
def test_a_link_out_of_the_model_is_refused(given, link):
    write({f"m/{NAME}": MODEL, "secret/a": b"s", "m/.k/a": b"s", "m/own": NAME, **link})
    files = open_model(given).files
    assert files.read("own") == MODEL
    target = str(Path(*link).resolve())
    for call in (files.read, files.size, lambda _: [*files.under("assets").walk()]):
        found = refusal(call, "assets/a")
        assert found.code == "outside-link"
        assert target in found.message


def test_variables_that_link_out_are_refused():
    save_training("elsewhere/m", 1.0)
    write({f"a/{path.name}": f"../{path}" for path in Path("elsewhere").glob("m-0.[di]*")})
    save("other/variables", w=1.0)
    write({f"saved/{NAME}": MODEL, "saved/variables": "../other"})
    shutil.copy("elsewhere/m-0.meta", "a")
    for model in ("a", "a/m-0", "a/m-0.index", "saved", tarred({NAME: MODEL, "variables": "/v"})):
        assert refusal(read_variables, model).code == "outside-link"
    assert refusal(frozen_weight, "a").code == "outside-link"


def test_a_cache_of_links_is_read():
    save_training("made/m", 4.0)
    for number, (name, data) in enumerate(contents("made").items()):
        write({f".c/blobs/{number}": data, f".c/snapshots/r/{name}": f"../../blobs/{number}"})
    for name in ("", "/m-0", "/m-0.meta"):
        model = f".c/snapshots/r{name}"
        assert frozen_weight(model) == read_variables(model)["w"] == 4


@pytest.mark.parametrize("blocks", [2, 4])
def test_a_tar_that_is_cut_between_members_is_refused(blocks):
    whole = tarred({NAME: MODEL, "assets/a": b"a"}, "w")
    assert import_json(whole[: 5 * tarfile.BLOCKSIZE]) == import_json(MODEL)
    for end in (blocks * tarfile.BLOCKSIZE, blocks * tarfile.BLOCKSIZE + 100):
        assert refusal(import_json, whole[:end]).code == "damaged-file"


def test_a_graph_past_the_limit_is_refused_from_its_size():
    with Path("g.pb").open("wb") as file:
        file.write(b"\n\3\n\1a")
        file.truncate(2**31)
    assert refusal(import_json, "g.pb").code == "model-too-large"


def test_a_zipped_graph_past_the_limit_is_not_unpacked(monkeypatch):
    monkeypatch.setattr(foreign, "MAX_MESSAGE_BYTES", 10)
    assert import_json(zipped({NAME: MODEL})) == import_json(MODEL)
    monkeypatch.delattr(archives.Archive, "_unpack")
    assert refusal(import_json, zipped({"g.pb": b"\n\3\n\1a" * 9})).code == "model-too-large"


@pytest.mark.parametrize("unit", [b"\0", b"\x08", b"\x12\0"])
def test_padding_is_no_model(unit):
    assert "padding" in refusal(import_json, unit * 11_000_000).message


@pytest.mark.parametrize("call", [import_json, read_variables])
@pytest.mark.parametrize("name", ["model.json", "net.json"])
def test_a_model_json_that_is_a_pointer_is_named(call, name):
    write({f"web/{name}": POINTER, "web/group1-shard1of1.bin": POINTER})
    assert f"'web/{name}' is a Git LFS pointer" in refusal(call, "web").message


def test_strings_that_padding_would_swell_are_refused():
    words = [b"a"] * 10_000
    assert "'s'" in refusal(npz_of, {"s": np.array([*words, b"a" * 10_000], object)}).message
    assert len(np.load(BytesIO(npz_of({"s": np.array([*words, b"a" * 200], object)})))["s"]) > 1


def test_variables_are_written_only_under_a_numpy_suffix():
    save("m", w=1.0)
    run("variables m -o w.csv", status=2)
    run("variables m w -o W.NPY")
    run("variables m -o W.NPZ")
    assert not Path("w.csv").exists()
    assert np.load("W.NPY") == 1
    assert zipfile.is_zipfile("W.NPZ")
