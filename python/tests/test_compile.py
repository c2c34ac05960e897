"""`hlojit.compile` on NumPy arrays."""

import pickle
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from support import run_program, run_python

import hlojit

TOTAL = """
add {
  a = s32[] parameter(0)
  b = s32[] parameter(1)
  ROOT sum = s32[] add(a, b)
}
ENTRY main {
  x = s32[3] parameter(0)
  total = s32[3] all-reduce(x), replica_groups={}, to_apply=add
  replica = u32[] replica-id()
  ROOT both = (s32[3], u32[]) tuple(total, replica)
}
"""


def unary(shape, opcode="copy", **options):
    return hlojit.compile(f"x = {shape} parameter(0)\ny = {shape} {opcode}(x)", **options)


def misaligned(array):
    moved = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    moved[...] = array
    return moved


def test_only_numpy_is_needed():
    run_python("""
        import sys
        sys.modules["jax"] = sys.modules["ml_dtypes"] = None
        import numpy as np
        import hlojit
        negate = hlojit.compile("x = bf16[1] parameter(0)\\ny = bf16[1] negate(x)")
        assert negate(np.array([0x3F80], np.uint16).view("V2")).view(np.uint16) == 0xBF80
        for attempt, advice in (lambda: hlojit.jit(abs), "hlojit[jax]"), (lambda: negate([1.0]), "ml_dtypes"):
            try:
                attempt()
            except (ImportError, hlojit.ArgumentError) as error:
                assert advice in str(error)
            else:
                sys.exit(advice)
    """)


@pytest.mark.parametrize(
    "rearrange",
    [
        np.asfortranarray,
        misaligned,
        np.ndarray.tolist,
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_layout_gives_the_same_result(rearrange):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(unary("f32[2,3]", "negate")(rearrange(x)), -x, strict=True)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("pred", np.bool_),
        ("s8", np.int8),
        ("u64", np.uint64),
        ("f16", np.float16),
        ("c128", np.complex128),
        ("bf16", ml_dtypes.bfloat16),
        ("f8e5m2", ml_dtypes.float8_e5m2),
        ("f8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("s4", ml_dtypes.int4),
    ],
)
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_element_types_pass_through(element, dtype, shape):
    x = (np.arange(np.prod(shape, dtype=int)) - 2).reshape(shape).astype(dtype)
    copy = unary(f"{element}{list(shape)}")
    for argument in x, misaligned(np.asarray(x)):
        result = copy(argument)
        assert (result.dtype, result.shape, result.tobytes()) == (x.dtype, shape, x.tobytes())


def test_stray_bits_are_read_as_numpy_reads_them():
    assert unary("pred[3]", "not")(np.array([0, 1, 2], np.uint8).view(bool)).tolist() == [True, False, False]
    assert unary("s4[1]", "negate")(np.array([0xFE], np.uint8).view("V1")).tolist() == [2]


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("bf16", ml_dtypes.bfloat16)])
def test_neither_arguments_nor_results_are_copied(element, dtype):
    negate, x = unary(f"{element}[1000000]", "negate"), np.ones(1_000_000, dtype)
    tracemalloc.start()
    result = negate(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes // 10
    assert result[-1] == -1


def test_results_outlive_later_calls_and_the_executable():
    negate = unary("s32[100000]", "negate")
    results = [negate(np.full(100_000, n, np.int32)) for n in range(5)]
    del negate
    results[0] += 7
    assert [set(result.tolist()) for result in results] == [{7}, {-1}, {-2}, {-3}, {-4}]


def test_another_width_is_converted_with_a_warning():
    with pytest.warns(hlojit.ConversionWarning, match=r"converted float64 to f32 for parameter 0 `x` \(f32\[1\]\)"):
        assert unary("f32[1]")(np.array([0.1])) == np.float32(0.1)
    with warnings.catch_warnings(action="error"):
        assert unary("f32[]")(2) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no input for parameter 0 `x` (s8[2])"),
        ([[1, 2], 3], "argument 1: no parameter is left"),
        ([np.ones(2, np.float32)], "float32[2] is of another kind than parameter 0 `x` (s8[2])"),
        ([np.ones((1, 2), np.int8)], "int8[1,2] does not have the shape of parameter 0"),
        ([np.array([1, 128], np.uint64)], "element 1 is 128, outside -128 to 127"),
        ([None], "another kind"),
        ([[[1], 2]], "not an array"),
    ],
)
def test_wrong_arguments_are_explained(arguments, message):
    with pytest.raises(hlojit.ArgumentError) as caught:
        unary("s8[2]")(*arguments)
    assert message in str(caught.value)


@pytest.mark.parametrize("option", [{"replicas": 0}, {"threads": -1}, {"partitions": 10**6}, {"replicas": 10**30}])
def test_wrong_counts_are_refused(option):
    with pytest.raises(hlojit.Error):
        unary("s8[2]", **option)


def test_tuples_are_flattened():
    swap = hlojit.compile("""
        pair = (s32[], f32[]) parameter(0)
        a = s32[] get-tuple-element(pair), index=0
        b = f32[] get-tuple-element(pair), index=1
        swapped = (f32[], s32[]) tuple(b, a)""")
    assert swap(1, 2.5) == swap((1, 2.5)) == (2.5, 1)
    assert repr(swap) == "<hlojit.Executable (pair{0}: s32[], pair{1}: f32[]) -> (f32[], s32[])>"


def test_the_device_axis_is_optional_in_arguments():
    total = hlojit.compile(TOTAL, replicas=4, threads=1)
    x = np.arange(12, dtype=np.int32).reshape(4, 3)
    sums, replicas = total(x)
    assert sums.tolist() == [x.sum(0).tolist()] * 4
    assert replicas.tolist() == [0, 1, 2, 3]
    assert total(x[1])[0].tolist() == [(4 * x[1]).tolist()] * 4
    assert hlojit.compile(TOTAL, replicas=2, partitions=2)(x)[1].tolist() == [0, 0, 1, 1]
    with pytest.raises(hlojit.ArgumentError, match="with or without a leading axis of 4 devices"):
        total(x[:2])


def test_threads_share_an_executable():
    total = hlojit.compile(TOTAL, replicas=2)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: total([n] * 3)[0][1, 2], range(200))) == list(range(0, 400, 2))


def test_text_as_editors_save_it():
    assert hlojit.compile("\ufeffx = s32[] parameter(0)\r\ny = s32[] negate(x)\r\n")(3) == -3


@pytest.mark.parametrize("line", ["y = f32[3] negate(x)", 'y = f32[] custom-call(x), custom_call_target="mine"'])
def test_errors_read_as_the_programs(line, tmp_path):
    path = tmp_path / "bad.hlo"
    path.write_text(f"x = f32[2] parameter(0)\n{line}\n")
    with pytest.raises(hlojit.ModuleError) as caught:
        hlojit.compile(path.read_text(), name=str(path))
    assert pickle.loads(pickle.dumps(caught.value)).line == 2
    assert f"{caught.value}\n" == run_program("run", path).stderr


def test_one_replica_takes_a_device_axis_too():
    assert hlojit.compile(TOTAL, replicas=1)(np.int32([[1, 2, 3]]))[0].tolist() == [1, 2, 3]


def test_a_pickled_executable_keeps_its_options():
    copy = pickle.loads(pickle.dumps(hlojit.compile(TOTAL, replicas=2)))
    assert copy(np.int32([1, 2, 3]))[0].tolist() == [[2, 4, 6]] * 2


def test_integers_beyond_int64_are_taken_where_they_fit():
    assert unary("u64[2]")([1, 2**63 + 1]).tolist() == [1, 2**63 + 1]
    assert unary("f64[]")(10**20) == 1e20


def test_each_call_takes_the_next_seed(tmp_path):
    text = "a = f32[] constant(0)\nb = f32[] constant(1)\nx = f32[8] rng(a, b), distribution=rng_uniform"
    draw = hlojit.compile(text)
    first, second = draw(), draw()
    assert (first != second).all()
    (tmp_path / "draw.hlo").write_text(text)
    for seed, numbers in enumerate([first, second]):
        run_program("run", tmp_path / "draw.hlo", "--seed", str(seed), "--output", tmp_path / "out.npy")
        assert np.load(tmp_path / "out.npy").tolist() == numbers.tolist()
