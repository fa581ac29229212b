"""The assets that a meta graph declares, in its own list or, from TensorFlow 1, in a collection."""

from collections.abc import Iterator

from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.finding import SAVED_MODELS
from graphdef_ir.converter.protos.messages import parse_stored
from graphdef_ir.schemas.containers import MetaGraph

__all__ = ["Files", "declared_assets", "is_model_folder"]


def is_model_folder(files: Files) -> bool:
    """Whether it holds a SavedModel or a checkpoint. A lone graph may lie in any folder."""
    return any(name in SAVED_MODELS or name.endswith(".index") for name in files.listing().files)


def declared_assets(meta: MetaGraph) -> Iterator[tuple[str, str]]:
    """The id of each asset's node, and the name of its file."""
    for asset in meta.assets:
        if asset.tensor and asset.tensor.value:
            yield asset.tensor.value.partition(":")[0], asset.filename
    collection = meta.collections.get("saved_model_assets")
    if not meta.assets and collection and (packed := collection.packed):
        for item in parse_stored("CollectionDef", packed.data).any_list.value:
            held = parse_stored("AssetFileDef", item.value)
            name = held.tensor_info.name.partition(":")[0]
            yield packed.nodes.get(name, name), held.filename
