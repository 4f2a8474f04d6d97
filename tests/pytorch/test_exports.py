"""From `torch.export` and from a `.pt2`."""

import io
import json
import math
import pickle
import re
import zipfile

import numpy as np
import pytest
from executors import run_iree
from support import results_at

import dimwise
from dimwise.cli import main

torch = pytest.importorskip("torch", reason="PyTorch is not installed; it comes with the torch extra")
nn, F, Dim = torch.nn, torch.nn.functional, torch.export.Dim
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


class Net(nn.Module):
    """It has a strided convolution, changes values in place, also through a view, and attends."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(3, 4, 3, stride=2), nn.BatchNorm1d(4), nn.ReLU(inplace=True))
        self.stem[1].running_mean.normal_()
        self.positions = nn.Embedding(16, 4)

    def forward(self, sound, scale=2):
        x = self.stem(sound).transpose(1, 2)
        x = x + self.positions(torch.arange(x.shape[1]))
        x[:, :, 0] *= scale
        return {"pooled": F.scaled_dot_product_attention(x, x, x).flatten(1)}


@pytest.fixture(scope="module")
def net():
    torch.manual_seed(0)
    return Net().eval()


@pytest.fixture(scope="module")
def exported(net):
    free = {"sound": {0: Dim("batch", max=8), 2: Dim.AUTO}, "scale": None}
    return torch.export.export(net, (torch.randn(2, 3, 11), 2), dynamic_shapes=free)


@pytest.fixture(scope="module")
def saved(exported):
    torch.export.save(exported, stream := io.BytesIO())
    return stream.getvalue()


@pytest.fixture(scope="module")
def analysis(exported):
    return dimwise.load(exported).infer()


def described(analysis):
    return analysis.to_dict()["functions"]["main"]


def test_names_ranges_and_limits(analysis):
    function = described(analysis)
    assert function["argument_names"] == ["sound"]
    assert function["arguments"][0][0] == "batch"
    assert results_at(function, (1, 3, 34)) == [(1, 64)]
    assert results_at(function, (9, 3, 34)) is None
    assert results_at(function, (1, 3, 35)) is None


def test_a_conflict_gives_the_line_and_the_module(analysis):
    with pytest.raises(dimwise.ShapeError, match=r"in positions at .*test_exports\.py:\d+"):
        analysis.refine(args={"sound": (1, 3, 99)})


def test_a_saved_export_runs_in_iree_with_eagers_numbers(net, saved):
    static = str(dimwise.load(saved).infer().refine(args={"sound": (3, 3, 20)}))
    assert "?" not in static
    sound = torch.randn(3, 3, 20)
    (result,) = run_iree(static, sound.numpy(), backend="llvm-cpu")
    np.testing.assert_allclose(result, net(sound)["pooled"].detach(), atol=1e-5)


def test_the_export_is_left_as_it_was(exported):
    before = str(exported)
    dimwise.load(exported)
    assert str(exported) == before


def test_the_command(saved, tmp_path, capsys):
    (path := tmp_path / "net.pt2").write_bytes(saved)
    assert main(["infer", str(path), "--arg", "sound=b,3,n"]) == 0
    assert "b <= 8" in capsys.readouterr().out


def export(forward, *inputs, **members):
    module = type("Model", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        module.register_buffer(name, member) if torch.is_tensor(member) else setattr(module, name, member)
    free = [dict.fromkeys(range(x.dim()), Dim.AUTO) for x in inputs]
    return module, torch.export.export(module, inputs, dynamic_shapes=free)


def test_arithmetic_on_sizes_and_branches():
    def forward(self, x):
        n = x.shape[0]
        y = torch.cond(n > 4, lambda x: torch.cat([x, x]), lambda x: x.sin(), (x,))
        return y, x.new_zeros(torch.sym_max(n, 3), -n % 4, math.ceil(n / 3), torch.sym_int(n * 0.5), n**2)

    module, program = export(forward, torch.ones(9))
    function = described(dimwise.load(program).infer())
    for n in (6, 7, 9, 13):
        assert results_at(function, (n,)) == [result.shape for result in module(torch.ones(n))]


def test_a_weight_norm_runs_in_iree():
    layer = nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 4, 3), dim=2)  # as in wav2vec2
    module, program = export(lambda self, x: self.layer(x), x := torch.randn(2, 2, 9), layer=layer)
    (result,) = run_iree(str(dimwise.load(program).infer().refine({0: x.shape})), x.numpy(), backend="llvm-cpu")
    np.testing.assert_allclose(result, module(x).detach(), atol=1e-5)


def test_a_saved_loop():
    def forward(self, x):
        return torch.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x.sin()), (torch.tensor(0), x))[1]

    torch.export.save(export(forward, torch.ones(5))[1], stream := io.BytesIO())
    assert results_at(described(dimwise.load(stream.getvalue()).infer()), (7,)) == [(7,)]


def test_an_integer_argument_keeps_its_range():
    module = type("Model", (nn.Module,), {"forward": lambda self, x, n: x.repeat(n)})()
    program = torch.export.export(module, (torch.ones(3), 5), dynamic_shapes=(None, Dim.DYNAMIC(max=9)))
    function = described(dimwise.load(program).infer())
    assert results_at(function, (3,), 9) == [(27,)]
    assert results_at(function, (3,), 10) is None


@pytest.mark.parametrize(
    "size", [lambda n: n >> 1, lambda n: (n & 6) + 2, lambda n: math.floor(torch.sym_max(n * 0.5, 2.5))]
)
def test_arithmetic_that_the_dialect_lacks_gives_an_unknown_size(size):
    _, program = export(lambda self, x: x.new_zeros(size(x.shape[0])), torch.ones(7))
    assert results_at(described(dimwise.load(program).infer()), (10,)) == [(None,)]


def test_a_changed_buffer_is_an_argument_and_a_result():
    _, program = export(lambda self, x: x * self.steps.add_(1), torch.ones(5), steps=torch.zeros(1))
    loaded = dimwise.load(program)
    assert described(loaded.infer())["argument_names"] == ["x", "steps"]
    assert "tf.aliasing_output = 1" in str(loaded)


def test_weights_without_data_are_arguments():
    with torch.device("meta"):
        _, program = export(lambda self, x: self.layer(x), torch.ones(5, 3), layer=nn.Linear(3, 4))
    torch.export.save(program, stream := io.BytesIO())
    function = described(dimwise.load(stream.getvalue()).infer())
    assert function["argument_names"] == ["x", "layer.weight", "layer.bias"]


def test_flops_are_those_that_pytorch_counts():
    from torch.utils.flop_counter import FlopCounterMode

    def forward(self, x):
        y = self.up(self.down(x))
        z = F.scaled_dot_product_attention(y, y, y)
        return torch.einsum("bcn,bdn->bcd", z, y) @ z

    module, program = export(
        forward, torch.ones(2, 4, 9), down=nn.Conv1d(4, 6, 3, 2, 1, groups=2), up=nn.ConvTranspose1d(6, 5, 2, 2)
    )
    with FlopCounterMode(display=False) as counter:
        module(torch.ones(3, 4, 21))
    costs = dimwise.load(program).infer(args={0: (3, 4, 21)}).costs().to_dict()
    assert int(costs["flops"]) == counter.get_total_flops()


def test_an_export_that_cannot_be_imported_names_the_cause():
    _, program = export(lambda self, x: torch._higher_order_ops.map(torch.sin, x), torch.ones(3, 2))
    with pytest.raises(dimwise.InputError, match=r"^cannot import <exported program>: .*map_impl"):
        dimwise.load(program)


# A file is data


def edited(saved, member, change):
    with zipfile.ZipFile(io.BytesIO(saved)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        assert any(name.endswith(member) for name in old.namelist())
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(member) else old.read(name))
    return stream.getvalue()


def with_json(change):
    def apply(data):
        change(model := json.loads(data))
        return json.dumps(model)

    return apply


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickled_example_inputs_and_guards_are_not_run(saved, tmp_path):
    mark = tmp_path / "ran"
    data = edited(saved, "sample_inputs/model.pt", lambda _: pickle.dumps(Touch(mark)))
    data = edited(data, "models/model.json", with_json(lambda m: m.update(guards_code=[f"open({str(mark)!r}, 'w')"])))
    assert results_at(described(dimwise.load(data).infer()), (2, 3, 11)) == [(2, 20)]
    assert not mark.exists()


def test_a_pickled_weight_is_refused(saved):
    change = with_json(lambda listing: listing["config"]["positions.weight"].update(use_pickle=True))
    with pytest.raises(dimwise.InputError, match=r"positions\.weight.* running a pickle"):
        dimwise.load(edited(saved, "weights_config.json", change))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"expr_str": "Symbol(', '"expr_str": "CODE and Symbol('),
        ('"expr_str": "Symbol(', '"expr_str": "Max(\\"CODE\\", 1) + Symbol('),
        ('"expr_str": "Symbol(', "\"expr_str\": \"(''\\n's0' #''', CODE,\\n), Symbol("),
        ('{"as_int": 2}, "kind"', '{"as_operator": "torch.ops.aten.__class__.__getattribute__"}, "kind"'),
        ('{"as_int": 2}]', '{"target": "torch.sym_max", "metadata": {}, "as_string": "CODE"}]'),
        ("torch.ops.aten.relu_.default", "torch.os.system"),
        ("torch.ops.aten.relu_.default", "torch.ops.aten.from_file.default"),
        ('"name": "sound"', '"name": "sound=CODE"'),
        ('"parameter_name": "positions.weight"', '"parameter_name": "a\\", CODE)#"'),
    ],
)
def test_code_in_the_graph_is_refused(saved, tmp_path, old, new):
    mark = tmp_path / "ran"

    def change(data):
        assert old in data.decode()
        return data.decode().replace(old, new.replace("CODE", f"open('{mark}', 'w')"))

    with pytest.raises(dimwise.InputError, match="if you trust the file"):
        dimwise.load(edited(saved, "models/model.json", change))
    assert not mark.exists()


N = "Symbol('s0', positive=True, integer=True)"


@pytest.mark.parametrize(
    "size",
    [
        "Pow(Integer(9), Pow(Integer(9), Integer(60)))",
        "9**9**9**9",
        "Pow(" * 9 + "Integer(9)" + ", Integer(60))" * 9,
        f"PowByNatural(Mul(Integer(9), {N}), Integer(99999999999))",
        f"Pow(Integer(9), {N})",
        "Pow(b=Integer(9), e=Integer(99999999999))",
        f"Mul({', '.join(f'Add(s{n}, u{n})' for n in range(40))})",
        "Rational('1e99999999999')",
        "Integer(1e99999999999)",
        "Float('1.1', precision=99999999999)",
        "Float('1.1', Integer(99999999999))",
        f"Max({', '.join(f's{n}' for n in range(2000))})",
        "Integer(1)" + " " * 20_000,
    ],
    ids=lambda size: size[:30],
)
def test_a_size_that_would_take_for_ever_is_refused(saved, size):
    change = lambda data: re.sub(r'"expr_str": "[^"]*"', f'"expr_str": "{size}"', data.decode(), count=1)  # noqa: E731
    with pytest.raises(dimwise.InputError, match="if you trust the file"):
        dimwise.load(edited(saved, "models/model.json", change))


def test_a_symbol_with_a_huge_number_is_refused(saved):
    change = with_json(lambda model: model["range_constraints"].update(u99999999999={"min_val": 0, "max_val": 1}))
    with pytest.raises(dimwise.InputError, match="up to 6 digits"):
        dimwise.load(edited(saved, "models/model.json", change))


def test_the_formulas_that_pytorch_writes_are_read():
    def forward(self, x):
        n = x.shape[0]
        sizes = n**3, (n + 1) ** 2, 1 << n, n >> 1, -n % 4, torch.sym_int(n**0.5 / 3e-7), torch.sym_max(n, 9)
        return *map(x.new_zeros, sizes), x.nonzero()

    torch.export.save(export(forward, torch.ones(7))[1], stream := io.BytesIO())
    assert results_at(described(dimwise.load(stream.getvalue()).infer()), (10,))[:2] == [(1000,), (121,)]


def test_inputs_may_be_named_like_the_parts_of_a_file():
    class Sum(nn.Module):
        def forward(self, target, metadata, nodes):
            return target + metadata + nodes

    torch.export.save(torch.export.export(Sum(), tuple(torch.ones(3) for _ in range(3))), stream := io.BytesIO())
    assert described(dimwise.load(stream.getvalue()).infer())["argument_names"] == ["target", "metadata", "nodes"]


def test_a_truncated_file(saved):
    with pytest.raises(dimwise.InputError, match="damaged or truncated"):
        dimwise.load(saved[:2000])
