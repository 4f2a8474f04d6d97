"""The page, in headless Chromium."""

import itertools
import re

import pytest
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


def test_people_type_the_real_dimension_and_are_offered_the_nearest_legal_ones(show):
    analysis = dimwise.load(EXAMPLES / "unet.mlir").infer()
    page = show(analysis.report())
    assert page.locator("#fields code").all_inner_texts() == [f"image.shape[{axis}]" for axis in range(3)]
    height = page.get_by_label("16*h")
    height.fill("72")
    assert page.inner_text("#verdict") == "not a legal input"
    assert page.locator(".chip.broken").all_inner_texts() == ["\u2717 image.shape[1] % 16 == 0"]
    assert "Nearest legal size: 64 or 80" in page.inner_text("#complaints")
    page.click("#complaints .link")
    assert page.inner_text(".row.selected .number") == str(first_line_to_refuse(analysis, (8, 72, 128, 3)))
    page.get_by_role("button", name="80", exact=True).click()
    assert (page.inner_text("#verdict"), height.input_value()) == ("legal", "80")
    assert exact(page, "flops") == analysis.costs().flops(b=8, h=5, w=8)
    page.keyboard.press("ArrowUp")
    assert height.input_value() == "96"


def first_line_to_refuse(analysis, shape):
    with pytest.raises(dimwise.ShapeError) as refusal:
        analysis.refine(args={0: shape})
    return refusal.value.diagnostics[0].line


@pytest.mark.parametrize(
    ("assume", "typed", "nearest"),
    [
        (["p + q <= 131072"], {"q": 50000, "p": 10**9}, ["81072"]),
        (["p >= 70000", "p % 50 == 7"], {"p": 3}, ["70007"]),
        (["p*q <= 1000"], {"q": 7, "p": 500}, ["142"]),
        ([], {"p": -4}, ["0"]),
    ],
)
def test_the_nearest_legal_size_may_be_far(show, assume, typed, nearest):
    page = show(dimwise.load(JOIN).infer(args={0: "b, p", 1: "b, q"}, assume=assume).report())
    for name, value in typed.items():
        page.get_by_label(re.compile(rf"\b{name}\b")).fill(str(value))
    assert page.locator("#complaints .offer").all_inner_texts() == nearest


@pytest.mark.parametrize("typed", ["", "1.5"])
def test_without_a_size_what_depends_on_it_is_undecided(show, typed):
    page = show(dimwise.load(EXAMPLES / "transformer.mlir").infer().report())
    page.get_by_label("s", exact=True).fill(typed)
    assert page.inner_text("#verdict") == "enter whole numbers"
    chips = ["\u2713 b >= 1", "? s >= 1 (undecided)", "? s <= 512 (undecided)"]
    assert page.locator("#conditions .chip").all_inner_texts() == chips
    assert page.inner_text("#tensors") == page.inner_text("#peak") == "Undecided: this needs a value for s."


@pytest.mark.parametrize(
    "assume", [["b >= 300", "p % 50 == 7", "q + p <= 90"], ["p*q == 1001", "p >= 2"], ["b*b + p*p == q*q", "b >= 1", "p >= 1"]]
)  # fmt: skip
def test_the_starting_sizes_are_legal(show, assume):
    analysis = dimwise.load(JOIN).infer(args={0: "b, p", 1: "b, q"}, assume=assume)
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
    assert page.locator(".row").count() == 5 and page.locator("#overview").is_hidden()
    assert page.locator(".row.error .number").all_inner_texts() == ["2", "3"]
    page.get_by_role("button", name="line 2").first.click()
    assert "%0 = tensor.cast" in page.inner_text(".row.selected") and "%0 (3" in page.inner_text("#why")


@pytest.mark.parametrize("format", ["text", "bytecode"])
def test_a_warning_links_to_its_line_and_marks_it(show, tmp_path, format):
    dimwise.load(f"""func.func @main(%a: {T}) {{
      %0 = math.absf %a : {T} loc("model.py":7:1)
      %1 = tensor.cast %0 : {T} to tensor<3xf32> loc("model.py":7:1)
      %2 = "my.op"(%a) : ({T}) -> {T} loc("model.py":9:1)
      return
    }}""").save(tmp_path / "m", format)
    page = show(dimwise.load(tmp_path / "m").infer().report())
    assert page.locator(".row.warning").count() == 2
    for link, name in zip(page.locator("#alerts .offer").all(), ["my.op", "tensor.cast"], strict=True):
        link.press("Enter")
        assert name in page.inner_text(".row.selected.warning") and page.inner_text("#why .title") == name
    assert page.inner_text("#verdict") == "legal, as far as is known"


T = "tensor<?xf32>"
TWICE = f"""func.func @main(%a: {T}, %b: {T}) -> ({T}, {T}) {{
  %first = math.exp %a : {T}
  %x = func.call @outer(%first) : ({T}) -> {T}
  %second = math.cos %a : {T}
  %y = func.call @outer(%second) : ({T}) -> {T}
  %z = math.log %b : {T}
  return %x, %y : {T}, {T}
}}
func.func private @outer(%p: {T}) -> {T} {{
  %q = func.call @inner(%p) : ({T}) -> {T}
  return %q : {T}
}}
func.func private @inner(%u: {T}) -> {T} {{
  %v = math.absf %u : {T}
  return %v : {T}
}}"""


def test_a_trace_leaves_a_function_by_the_call_that_it_entered_and_keeps_the_focus(show):
    page, marks = show(dimwise.load(TWICE).infer().report()), []
    for call, source in [("%x", "%first"), ("%y", "%second")]:
        page.locator(".row", has_text=f"{call} = ").click()
        page.locator("#why .trace").first.focus()
        seen = []
        for _ in range(5):
            page.keyboard.press("Enter")
            seen.append(page.inner_text("#why .result code").split()[0])
            marks += [page.evaluate("plot.markedStep")] * (seen[-1] == "%v")
        assert seen == ["%q", "%v", "%u", "%p", source]
    assert marks == [2, 6]  # After the start, each call takes an op of the caller, `absf` and two returns.


def test_the_op_at_the_peak_is_named_and_reachable(show):
    page = show(dimwise.load(TWICE).infer().report())
    page.get_by_label("s0").fill("1000")
    assert page.inner_text("#peak") == "Peak at math.absf %v, line 14 in @inner"
    page.press("#peak button", "Enter")
    assert "line 5" in page.evaluate("model.describe(selected[0])") and page.evaluate("plot.markedStep === plot.peak")
    page.get_by_label("s1").fill("100000")
    assert page.inner_text("#peak") == "Peak at math.log %z, line 6"
    page.locator("#plot canvas").click(position={"x": page.evaluate("plot.xOf(plot.peak)"), "y": 20})
    assert "%z =" in page.inner_text(".row.selected")


def test_the_address_keeps_the_sizes_and_the_selection(show):
    page = show(dimwise.load(TWICE).infer().report())

    def state():
        return (
            page.get_by_label("s0").input_value(),
            page.inner_text(".row.selected .number"),
            page.evaluate("selected"),
        )

    states = [state()]
    page.get_by_label("s0").press_sequentially("123")
    states.append(state())
    page.locator(".row", has_text="%y = ").click()
    states.append(state())
    page.locator("#why .trace").first.click()
    last = state()
    page.reload()
    assert state() == last and len({str(each) for each in [*states, last]}) == 4
    for earlier in reversed(states):
        page.go_back()
        assert state() == earlier
    page.goto(page.url + "#s0=<b>&@op=99999.x.3&@entry=none&@line=z")
    assert page.inner_text("#verdict") == "enter whole numbers"


def test_a_search_finds_a_shape_as_a_whole_and_clearing_it_keeps_the_selection(show):
    page = show(dimwise.load(EXAMPLES / "transformer.mlir").infer().report())

    def found(query):
        page.fill("#search", query)
        return page.evaluate("listing.rows")

    page.get_by_label("s", exact=True).fill("256")
    scores = found("(b,4,s,s)")
    assert scores == page.evaluate(
        "[...data.lines.keys()].filter((row) => listing.shapesOn(row).some(({ text }) => text === '(b, 4, s, s)'))"
    )
    for spelling in ["(b, 4, s, s)", "8x4x256x256", "8 \u00d7 4 \u00d7 256 \u00d7 256", "(8, 4, 256, 256)"]:
        assert found(spelling) == scores != []
    assert found("4x256") == [] and 0 < len(found("dot_general (b, 4, s, s)")) < len(scores)
    page.locator(".row").last.click()
    chosen = page.inner_text(".row.selected")
    page.fill("#search", "")
    assert page.inner_text(".row.selected") == chosen
    row, view = page.locator(".row.selected").bounding_box(), page.locator("#listing").bounding_box()
    assert view["y"] <= row["y"] <= view["y"] + view["height"] - row["height"]


def test_explanations_leave_out_hidden_values_and_a_dimension_against_itself(show):
    M = "tensor<?x?xf32>"
    text = f"""func.func @main(%a: {M}, %b: {M}, %c: {M}) -> {M} {{
      %0 = linalg.matmul ins(%a, %b : {M}, {M}) outs(%c : {M}) -> {M}
      return %0 : {M}
    }}"""
    page = show(dimwise.load(text).infer().report())
    page.locator(".row", has_text="matmul").click()
    assert "dimension 1 of operand 0 and dimension 0 of operand 1" in page.inner_text("#why")
    assert not re.search(r"implicit|(dimension \d of operand \d) and \1", page.inner_text("body"))


def test_a_phone_shows_each_op_and_its_shape_without_scrolling_sideways(show):
    page = show(dimwise.load(EXAMPLES / "transformer.mlir").infer().report())
    page.set_viewport_size({"width": 400, "height": 800})
    page.fill("#search", "dot_general (b,4,s,s)")
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    text, shapes = (page.locator(f".row .{part}").first.bounding_box() for part in ("text", "shapes"))
    assert text["width"] == shapes["width"] > 300 and shapes["y"] >= text["y"] + text["height"] > text["y"] + 30


def test_a_size_from_data_keeps_to_what_is_known_of_it(show):
    text = f"""func.func @main(%a: {T}, %sizes: tensor<1xindex>) {{
      %0 = "my.op"(%a) : ({T}) -> {T}
      %c0 = arith.constant 0 : index
      %c500 = arith.constant 500 : index
      %n = tensor.dim %0, %c0 : {T}
      %large = arith.cmpi sge, %n, %c500 : index
      cf.assert %large, "too short"
      return
    }}"""
    page = show(dimwise.load(text).infer().report())
    assert page.inner_text("#verdict") == "legal, as far as is known"
    page.get_by_label("d0").fill("499")
    assert page.inner_text("#verdict") == "not a legal input" and page.inner_text("#complaints .offer") == "500"


def test_a_lookup_that_clamps_is_a_limit_and_no_refusal(show):
    text = """func.func @main(%ids: tensor<?xi32>, %table: tensor<100xf32>) -> tensor<?xf32> {
      %n = stablehlo.get_dimension_size %ids, dim = 0 : (tensor<?xi32>) -> tensor<i32>
      %shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
      %positions = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
      %0 = "stablehlo.gather"(%table, %positions) <{slice_sizes = array<i64: 1>, dimension_numbers =
        #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}>
        : (tensor<100xf32>, tensor<?xi32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    analysis = dimwise.load(text).infer()
    page = show(analysis.report())
    assert (page.inner_text("#verdict"), page.inner_text("#conditions")) == ("legal", "\u2713 s0 <= 100")
    page.get_by_label("s0").fill("101")
    assert page.inner_text("#verdict") == "runs, but past a limit" and "gather" in page.inner_text("#complaints")
    assert exact(page, "deployed_bytes") == analysis.costs().deployed_bytes(s0=101)


def test_the_cost_of_a_type_that_is_not_read_shows_as_unknown(show):
    page = show(dimwise.load("func.func @main(%a: !sig.buf<4xf32>) { return }").infer().report())
    assert page.inner_text("#peak_bytes") == "unknown"
    page = show(dimwise.load("func.func @main(%a: tensor<4x!sig.sample>) { return }").infer().report())
    assert page.inner_text("#tensors") == "Not ranked, as their sizes are not known: (4)."
    assert page.inner_text("#peak").startswith("Of the values that are counted")


def test_a_result_shows_its_bounds(show):
    field = "!stencil.field<[0,64]xf64>"
    page = show(
        dimwise.load(f"func.func @main(%a: {field}) -> {field} {{ func.return %a : {field} }}").infer().report()
    )
    assert page.locator("#signature .shape").all_inner_texts() == ["field [0,64]"] * 2
