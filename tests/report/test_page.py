"""The page, in headless Chromium."""

import itertools

from reify.programs import BOUNDED, EXAMPLES, JOIN, SLICE

import dimwise
from dimwise.algebra import Symbol, broadcast, choice, evaluate, indicator, maximum, minimum
from dimwise.cli import main
from dimwise.present.page.nodes import Nodes


def exact(page, total):
    return int(page.get_attribute(f"#{total}", "title").replace(",", ""))


def test_fields_update_every_number_and_illegal_sizes_get_none(show):
    analysis = dimwise.load(EXAMPLES / "transformer.mlir").infer()
    page, costs = show(analysis.report()), analysis.costs()
    assert page.inner_text("#headline") == "@main: (b, s), (b, s) -> (b, s, 1000)"
    assert page.inner_text("#verdict") == "legal"
    for b, s in [(3, 7), (2**53 + 1, 511)]:
        page.get_by_label("b", exact=True).fill(str(b))
        page.get_by_label("s", exact=True).fill(str(s))
        assert (exact(page, "peak_bytes"), exact(page, "flops")) == (costs.peak_bytes(b=b, s=s), costs.flops(b=b, s=s))
        assert page.evaluate("plot.live[plot.peak]") == float(costs.peak_bytes(b=b, s=s))
        assert f"{b}\u00d7{s}\u00d71000" in page.inner_text("#signature")
        assert f"{b}\u00d74\u00d7{s}\u00d7{s}" in page.inner_text("#rows")
    assert page.inner_text(".tensor").startswith("(b, 4, s, s)")
    page.get_by_label("s", exact=True).fill("513")
    assert page.inner_text("#verdict") == "not a legal input"
    assert page.locator(".chip.broken").all_inner_texts() == ["\u2717 s <= 512"]
    assert page.get_attribute("#peak_bytes", "title") == "not known"
    page.get_by_label("s", exact=True).fill("")
    assert page.inner_text("#verdict") == "enter whole numbers"


def test_the_starting_sizes_are_legal(show):
    analysis = dimwise.load(JOIN).infer(args={0: "b, p", 1: "b, q"}, assume=["b >= 300", "p % 50 == 7", "q + p <= 90"])
    assert show(analysis.report()).inner_text("#verdict") == "legal"


def test_formulas_round_down_as_python_does(show):
    symbols, nodes = (Symbol("a"), Symbol("b")), Nodes()
    a, b = (symbol.expr for symbol in symbols)
    formulas = [
        a // 3,
        a % 4,
        a // b,
        a % b,
        minimum(a, b),
        maximum(a * a, b),
        broadcast(a, b),
        choice(a > b, a, 2 * b),
    ]
    formulas += [indicator((a <= 2) & (b != a) | (a + b == -1)), a * (2**70 + 1)]
    ids, page = [nodes.add(formula) for formula in formulas], show(dimwise.load(JOIN).infer().report())
    points = list(itertools.product(range(-4, 5), range(-2, 3)))
    script = """([nodes, points, ids]) => points.map((point) => {
        const values = evaluate(nodes, new Map(point.map((value, symbol) => [symbol, BigInt(value)])));
        return ids.map((id) => String(values[id]));
    })"""
    found = page.evaluate(script, [[list(node) for node in nodes.table], [list(point) for point in points], ids])
    assert found == [[str(evaluate(f, dict(zip(symbols, point, strict=True)))) for f in formulas] for point in points]


def test_a_click_tells_the_rule_the_operands_and_the_facts(show):
    page = show(dimwise.load(JOIN).infer().report())
    page.locator(".row", has_text="concatenate").click()
    why = page.inner_text("#why")
    for part in ("%0 (s0, s1 + s3)", "sizes off the joined axis must match", "%b (s0, s3)", "s3 = arg1.shape[1]"):
        assert part in why
    page.locator("#why .link", has_text="%b").click()
    why = page.inner_text("#why")
    assert "arg0.shape[0] == arg1.shape[0]" in why
    assert "stablehlo.concatenate at <text>:3 needs it" in why


def test_a_size_from_data_shows_its_origin_and_its_bound(show):
    page = show(dimwise.load(BOUNDED).infer().report())
    page.locator(".row", has_text="extract_slice").click()
    assert "from tensor.extract at <text>:4" in page.inner_text("#why")
    assert "\u2264 16 B" in page.inner_text("#why")


def test_a_long_program_keeps_few_rows_in_the_document_and_is_searchable(show):
    ops = "\n".join(f"%v{i + 1} = math.{'exp' if i == 4321 else 'absf'} %v{i} : tensor<?xf32>" for i in range(5000))
    page = show(dimwise.load(f"func.func @main(%v0: tensor<?xf32>) {{\n{ops}\nreturn }}").infer().report())
    assert page.locator(".row").count() < 60
    page.fill("#search", "MATH.EXP s0")
    assert page.inner_text("#matches") == "1 of 5,002 lines"
    page.click(".row")
    page.locator("#why .link", has_text="%v4321").click()
    assert page.input_value("#search") == ""
    assert "%v4321 =" in page.inner_text(".row.selected")
    page.press("#listing", "ArrowUp")
    assert "%v4320 =" in page.inner_text(".row.selected")
    page.locator("#plot canvas").click(position={"x": 300, "y": 50})
    assert "%v4320 =" not in page.inner_text(".row.selected")
    assert page.locator(".row").count() < 60


def test_names_and_locations_stay_text_and_unknown_ops_come_first(show):
    markup = "</script><b id=planted>$data<!--"
    text = f"""func.func @"{markup}"(%a: tensor<?xf32>) -> tensor<?xf32> {{
      %0 = "my.{markup}"(%a) : (tensor<?xf32>) -> tensor<?xf32> loc("{markup}.py":3:1)
      return %0 : tensor<?xf32>
    }}"""
    page = show(dimwise.load(text).infer().report())
    page.locator(".row", has_text="%0 =").click()
    assert markup in page.inner_text("#headline")
    assert f"Ops without a rule\nmy.{markup}" in page.inner_text("#alerts").replace("\n\n", "\n")
    assert f"{markup}.py:3" in page.inner_text("#why")
    assert page.locator("#planted").count() == 0


def test_several_entries_can_be_switched(show):
    page = show(dimwise.load(JOIN.replace("@main", "@join") + SLICE.replace("@main", "@cut")).infer().report())
    page.select_option("#entry", "@cut")
    assert page.inner_text("#headline").startswith("@cut")
    assert page.locator("#fields label").all_inner_texts() == ["s0", "n1", "n3"]
    assert page.inner_text("#verdict") == "legal"


def test_given_sizes_that_conflict_are_shown_above_the_analysis_without_them(show, tmp_path):
    target = tmp_path / "page.html"
    assert main(["report", str(EXAMPLES / "unet.mlir"), "--arg", "0=8,72,64,3", "-o", str(target)]) == 1
    page = show(target.read_text())
    assert "is 72, but must be a multiple of 16" in page.inner_text(".alert.conflict")
    assert "(b, 16*h, 16*w, 3)" in page.inner_text("#headline")


def test_a_program_that_cannot_run_still_gets_a_page(show, tmp_path):
    source, target = tmp_path / "in.mlir", tmp_path / "page.html"
    source.write_text("""func.func @main(%a: tensor<?xf32>) {
      %0 = tensor.cast %a : tensor<?xf32> to tensor<3xf32>
      %1 = tensor.cast %a : tensor<?xf32> to tensor<4xf32>
      return
    }""")
    assert main(["report", str(source), "-o", str(target)]) == 1
    page = show(target.read_text())
    assert "cannot run on any input" in page.inner_text(".alert.conflict")
    assert page.locator(".row").count() == 5
    page.click(".row")
