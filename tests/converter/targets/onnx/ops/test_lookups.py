"""Tables and strings."""

import string

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, freeze_model
from tests.support.onnx_judge import assert_same, check, run, traced

pytestmark = pytest.mark.slow
raw = tf.raw_ops
WORDS = np.array([["a", "", "zz"], ["é", "a b", "a"]], object)
NUMBERS = np.array([[0, -1, 2**40], [7, 5, 0]])


def refusal(function, *inputs):
    graph, _, outputs = traced(function, *inputs)
    with pytest.raises(InvalidError) as caught:
        freeze_model(graph.as_graph_def(), extract=outputs, encoding="onnx")
    return " ".join(diagnostic.message for diagnostic in caught.value.diagnostics)


def check_saved(module, function, folder, *inputs):
    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype, f"x{i}") for i, x in enumerate(inputs)]
    served = tf.function(lambda *xs: {f"y{i}": y for i, y in enumerate(function(*xs))})
    concrete = served.get_concrete_function(*specs)
    tf.saved_model.save(module, str(folder), concrete)
    frozen = freeze_model(folder, encoding="onnx")
    for rows in (2, 1, 0):
        fed = {f"x{i}": x[:rows] for i, x in enumerate(inputs)}
        wanted = concrete(*map(tf.constant, fed.values(), [x.dtype for x in specs]))
        assert_same(run(frozen, {key: fed[key] for key in frozen.inputs}), wanted)


def test_tables_of_a_saved_model(tmp_path):
    def static(keys, values, default):
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)

    words, numbers, module = ["a", "", "é"], np.int64([2**40, -1, 5]), tf.Module()
    (vocabulary := tmp_path / "words.txt").write_text("zz\na b\n")
    lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
    vectors = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.5, np.nan])
    vectors.insert(words, np.float32([[1, 2], [3, 4], [5, 6]]))
    dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float64, 0.25, -8, -9)
    dense.insert(numbers, np.float64([0.1, 0.2, 1e300]))
    module.of_words = [
        static(words, numbers, 2**50 + 1),
        static(words, [True, False, True], False),
        static(["a", "a", "zz"], ["x", "x", ""], "none"),
        tf.lookup.StaticVocabularyTable(lines, 1),
        tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 3),
        vectors,
    ]
    module.of_numbers = [static(numbers, words, "?"), dense]
    module.of_int32 = static([0, 7], [1.5, np.inf], -1.0)

    def lookups(x, n):
        small = tf.cast(n % 100, tf.int32)
        handle = module.of_int32.resource_handle
        default = tf.reduce_sum(tf.cast(small, tf.float32))
        return [
            *(table.lookup(x) for table in module.of_words),
            *(table.lookup(n[:, 2]) for table in module.of_numbers),
            *(table.size() for table in module.of_words),
            raw.LookupTableFindV2(table_handle=handle, keys=small, default_value=default),
            tf.map_fn(module.of_int32.lookup, small, fn_output_signature=tf.TensorSpec([3])),
        ]

    check_saved(module, lookups, tmp_path / "model", WORDS, NUMBERS)


@pytest.mark.parametrize(
    "op",
    [
        *("HashTable", "MutableHashTable", "MutableHashTableOfTensors"),
        *("HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2"),
    ],
)
def test_a_table_that_the_graph_fills(op):
    version = "V2" if op.endswith("V2") else ""

    def lookup(x):
        shape = [2] if "Tensors" in op else []
        attrs = {"value_shape": shape} if shape else {}
        table = getattr(raw, op)(key_dtype=tf.string, value_dtype=tf.int64, **attrs)
        fill = "InitializeTable" if op.startswith("Hash") else "LookupTableImport"
        values = np.arange(4 if shape else 2).reshape(2, *shape)
        fill = getattr(raw, fill + version)(table_handle=table, keys=["a", "zz"], values=values)
        with tf.control_dependencies([fill]):
            find = raw.LookupTableFindV2 if version else raw.LookupTableFind
            size = raw.LookupTableSizeV2 if version else raw.LookupTableSize
            default = np.full(shape, -1)
            return find(table_handle=table, keys=x, default_value=default), size(table_handle=table)

    check(lookup, WORDS, others=[[WORDS[:1]]])


def test_a_table_that_is_written_while_it_runs_is_refused():
    def lookup(x):
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.string, "")
        with tf.control_dependencies([table.insert(x, x)]):
            return table.lookup(x)

    assert "MutableHashTable" in refusal(lookup, WORDS)


def test_strings():
    def strings(x, n):
        text = raw.AsString(input=n)
        return (
            [raw.AsString(input=y) for y in (n > 0, tf.cast(n, tf.int8), tf.cast(n, tf.uint64))],
            raw.StringToNumber(string_tensor=text, out_type=tf.int64),
            raw.StringJoin(inputs=[x, "-", text], separator="é"),
            raw.StringJoin(inputs=[x]),
            x + text,
            tf.equal(x, "a"),
            raw.StaticRegexFullMatch(input=x, pattern="a|."),
            raw.RegexFullMatch(input=x, pattern=r"\w*"),
            raw.StringToHashBucket(string_tensor=x, num_buckets=1),
            raw.StringToHashBucketFast(input=x, num_buckets=1),
            raw.StringToHashBucketStrong(input=x, num_buckets=1, key=[1, 2]),
        )

    check(strings, WORDS, NUMBERS, others=[[WORDS[:0], NUMBERS[:0]]])


def test_changing_case_and_replacing():
    def edited(x):
        changes = [("<br />", " "), ("aa", "a"), (r"\.é", ""), (r"[0-9\]-]", "é#"), ("[ \n]", "")]
        replaced = [tf.strings.regex_replace(x, *change) for change in changes]
        return [tf.strings.lower(x), tf.strings.upper(x), replaced]

    x = np.array([["Aaaaa<br />É.é xé", ""], ["1-2]\n\0Z😀ß", "<br />"]], object)
    others = [[x[:0]], [x[:1, 1:]]]
    check(edited, x, others=others, ops="StringLower StringUpper StaticRegexReplace")


def test_the_text_vectorization_of_keras(tmp_path):
    layer = tf.keras.layers.TextVectorization(vocabulary=["its", "a", "É"])
    module, x = tf.Module(), np.array(["It's A  [TEST], É é!", string.punctuation], object)
    module.layer = layer
    check_saved(module, lambda x: [layer(x)], tmp_path, x)


@pytest.mark.parametrize(("sep", "maxsplit"), [(",", -1), (", ", 1), (" ", 0), ("", -1)])
def test_splitting(sep, maxsplit):
    x = np.array(["a, b,,c, ", "", ",", " é \t x\r\n\v\f\x1cy\xa0z ", " "], object)
    others = [[x[1:2]], [x[:0]]]
    check(lambda x: raw.StringSplitV2(input=x, sep=sep, maxsplit=maxsplit), x, others=others)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: tf.strings.to_hash_bucket_fast(x, 2), "cannot hash"),
        (lambda x: tf.strings.as_string(tf.cast(x == "a", tf.int32), width=3), "unpadded"),
        (lambda x: tf.strings.to_number(x), "only integers"),
        (lambda x: tf.strings.lower(x, "utf-8"), "only ASCII"),
        *(
            (lambda x, change=change: tf.strings.regex_replace(x, *change), "only replace")
            for change in [("a+", ""), ("[^a]", ""), (r"\d", ""), ("[ab]", "b"), ("a", r"\0")]
        ),
        (lambda x: raw.StringSplitV2(input=x[0], sep="", maxsplit=1)[1], "white space"),
    ],
)
def test_what_onnx_does_differently_is_refused(function, reason):
    assert reason in refusal(function, WORDS)


@pytest.mark.parametrize("binary", [False, True])
def test_counting_the_tokens_of_each_row(binary):
    def counts(x):
        indices = tf.where(x % 7 > 0)
        ids, sizes = tf.gather_nd(x % 7, indices), tf.shape(x, tf.int64)
        splits = tf.RaggedTensor.from_value_rowids(ids, indices[:, 0], sizes[0], validate=False)
        shared = {"values": ids, "size": np.int64(6), "binary_output": binary}
        weights = np.float32([]) if binary else tf.cast(ids, tf.float32) / 2
        return (
            raw.RaggedBincount(splits=splits.row_splits, weights=weights, **shared),
            raw.SparseBincount(indices=indices, dense_shape=sizes, weights=weights, **shared),
            raw.SparseBincount(indices=indices[:, 1:], dense_shape=[3], weights=weights, **shared),
        )

    check(counts, NUMBERS, others=[[np.int64([[0, 0, 0], [2, 2, 1], [0, 0, 0]])]])


def test_a_dense_table_that_is_frozen_already(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.5, -8, -9)
    module.table.insert(np.int64([5, -1]), [1.0, 2.0])
    served = tf.function(lambda x: {"y": module.table.lookup(x)})
    concrete = served.get_concrete_function(tf.TensorSpec([None], tf.int64, "x"))
    tf.saved_model.save(module, str(tmp_path), concrete)
    plain = freeze_model(tmp_path)
    assert b"MutableDenseHashTableV2" in plain.model
    frozen, x = freeze_model(plain.model, encoding="onnx"), NUMBERS.ravel()
    [found] = run(frozen, {"x": x}).values()
    assert_same({"y": found}, concrete(x))
