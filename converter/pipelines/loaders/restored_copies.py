"""Mends the top-level graph that `tf.saved_model.save` writes for a Keras 3 model.

Its saver restores a copy of each weight, while its signatures read the original, which nothing
ever assigns. So only `tf.saved_model.load`, which makes one variable of the two, can run it.
"""

from graphdef_ir.converter.analysis.restoring import initial_reads, restored_keys
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.rewrite.rewriter import Rewriter


def read_restored_copies(rewriter: Rewriter) -> None:
    """Make the graph read each restored variable in place of the one that it is a copy of."""
    graph, meta, mended = rewriter.graph(), rewriter.module.shell.meta_graph, set()
    restored = restored_keys(graph) if meta and meta.object_graph else {}
    for copy in restored:
        reads = initial_reads(copy)
        for original in (value for read in reads for value in read.inputs):
            if original in restored or any(n.op == "AssignVariableOp" for n in original.consumers):
                continue
            for node, index in [*original.uses]:
                if node.traits.call or (node.is_read and node not in reads):
                    node.set_input(index, copy)
                    mended.add(copy)
    if mended:
        count = counted(len(mended), "variable")
        rewriter.note(f"Connected {count} that the session loader would have left without a value.")
