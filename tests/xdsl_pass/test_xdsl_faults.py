"""Valid programs that xDSL 0.75's `shape-inference` refuses. The result of our pass passes xDSL's verifier."""

import pytest
from xdsl.utils.exceptions import VerifyException
from xdsl_pass.running import theirs, types

T, F = "!stencil.temp<?xf64>", "!stencil.field<[-4,68]xf64>"


def program(body):
    return (
        f"func.func @main(%in: {F}, %out: {F}, %c: i1) {{\n%t = stencil.load %in : {F} -> {T}\n{body}\nfunc.return\n}}"
    )


def store(name, low=0, high=64):
    return f"stencil.store %{name} to %out(<[{low}], [{high}]>) : {T} to {F}"


def reading(result, source, offset=0):
    return f"""%{result} = stencil.apply(%{result}x = %{source} : {T}) -> ({T}) {{
      %v = stencil.access %{result}x[{offset}] : {T}
      stencil.return %v : f64
    }}"""


FAULTS = {
    # The body starts at every second point, so its offset of 1 reaches no further than the result does.
    "an unrolled apply": (
        program(f"""%r = stencil.apply(%x = %t : {T}) -> ({T}) {{
          %first = stencil.access %x[0] : {T}
          %second = stencil.access %x[1] : {T}
          stencil.return %first, %second unroll <[2]> : f64, f64
        }}
        {store("r", 0, 68)}"""),
        {"t": "[0,68]", "r": "[0,68]"},
    ),
    # The block argument keeps its `?` while the operand gets bounds from the store.
    "an operand that is not accessed": (
        program(f"""%r = stencil.apply(%x = %t : {T}) -> ({T}) {{
          %one = arith.constant 1.0 : f64
          stencil.return %one : f64
        }}
        {store("r")}
        {store("t")}"""),
        {"x": "[0,64]", "t": "[0,64]"},
    ),
    "an apply whose result is not used": (
        program(f"{reading('dead', 't', 1)}\n{store('t')}"),
        {"deadx": "[0,64]", "dead": "?"},
    ),
    # The combine is split when it has only the first store's bounds, which lie wholly above its index.
    "a combine that is demanded in two steps": (
        program(f"""{reading("a", "t")}
        {reading("b", "t")}
        %both = stencil.combine 0 at 32 lower = (%a : {T}) upper = (%b : {T}) : {T}
        {store("both", 40, 64)}
        {reading("later", "both")}
        {store("later", 0, 8)}"""),
        {"a": "[0,32]", "b": "[32,64]"},
    ),
    "a dyn_access inside a branch": (
        program(f"""%r = stencil.apply(%x = %t : {T}, %p = %c : i1) -> ({T}) {{
          %i = stencil.index 0 <[0]>
          %v = scf.if %p -> (f64) {{
            %w = stencil.dyn_access %x[%i] in <[-1]> : <[2]> : {T}
            scf.yield %w : f64
          }} else {{
            %zero = arith.constant 0.0 : f64
            scf.yield %zero : f64
          }}
          stencil.return %v : f64
        }}
        {store("r")}"""),
        {"t": "[-1,66]"},
    ),
    "an access to a field": (
        program(f"""%r = stencil.apply(%x = %in : {F}) -> ({T}) {{
          %v = stencil.access %x[-1] : {F}
          stencil.return %v : f64
        }}
        {store("r")}"""),
        {"r": "[0,64]"},
    ),
    # The function's type is not updated.
    "a temp that is an argument": (
        f"func.func @main(%t: {T}, %out: {F}) -> {T} {{\n{reading('r', 't', 2)}\n{store('r')}\nfunc.return %r : {T}\n}}",
        {"t": "[2,66]", "r": "[0,64]"},
    ),
}


# What xDSL's verifier says after its own pass. On the other two programs an `assert` in that pass fails.
REFUSALS = {
    "an unrolled apply": "stencil.load is too big",
    "an operand that is not accessed": "Expected argument type to match operand type",
    "an apply whose result is not used": "Expected argument type to match operand type",
    "a combine that is demanded in two steps": "Incoherent stencil bounds",
    "a temp that is an argument": "same types as the function output types",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_we_infer_what_xdsl_refuses(fault):
    text, expected = FAULTS[fault]
    found = types(text)
    assert {name: found[name] for name in expected} == {n: f"!stencil.temp<{b}xf64>" for n, b in expected.items()}
    with pytest.raises(VerifyException if fault in REFUSALS else AssertionError, match=REFUSALS.get(fault)) as refusal:
        theirs(text)
    assert "xdsl" in refusal.traceback[-1].path.parts


def test_a_swap_has_the_bounds_of_an_input_that_is_also_needed_elsewhere():
    """xDSL's pass does not end on this: the swap narrows its input, the store widens it, and so on."""
    temp, field = "!stencil.temp<?x?xf64>", "!stencil.field<[-4,68]x[-4,68]xf64>"
    found = types(f"""func.func @main(%in: {field}, %out: {field}) {{
      %t = stencil.load %in : {field} -> {temp}
      %s = "dmp.swap"(%t) {{strategy = #dmp.grid_slice_2d<#dmp.topo<2x2>, false>, swaps = []}} : ({temp}) -> {temp}
      stencil.store %s to %out(<[0, 0], [8, 8]>) : {temp} to {field}
      stencil.store %t to %out(<[0, 0], [64, 64]>) : {temp} to {field}
      func.return
    }}""")
    assert found["t"] == found["s"] == "!stencil.temp<[0,64]x[0,64]xf64>"
