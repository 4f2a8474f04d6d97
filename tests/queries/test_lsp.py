"""The server, driven by pytest-lsp's client as Neovim would drive it."""

import asyncio
import sys

import pytest
import pytest_lsp
from lsprotocol import types
from queries.samples import ALIKE, VECTOR, concat, function

from dimwise.lsp import answers

pytestmark = pytest.mark.asyncio

URI = "file:///models/my%20model.mlir"
LONGER = function(f"%a: {VECTOR}, %one: tensor<1xf32>", concat("%r", "%a", "%one", "tensor<1xf32>"))
CONFLICT = LONGER.replace("  return", f"  %bad = stablehlo.add %r, %a : {VECTOR}\n  return")


class Editor:
    def __init__(self, client):
        self.client, self.version = client, 0

    async def type(self, text):
        """Replaces the text, and gives its diagnostics."""
        if self.version:
            identifier = types.VersionedTextDocumentIdentifier(self.version, URI)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, [change]))
        else:
            item = types.TextDocumentItem(URI, "mlir", 0, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.version += 1
        await self.hints()
        return list(self.client.diagnostics[URI])

    async def configure(self, flags):
        settings = {"dimwise": {"flags": flags}}
        self.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))

    async def hints(self):
        request = types.InlayHintParams(types.TextDocumentIdentifier(URI), types.Range(types.Position(0, 0), types.Position(99, 0)))  # fmt: skip
        hints = await asyncio.wait_for(self.client.text_document_inlay_hint_async(request), 120)
        return [(hint.position.line, hint.position.character, hint.label) for hint in hints]

    async def hover(self, line, character):
        request = types.HoverParams(types.TextDocumentIdentifier(URI), types.Position(line, character))
        found = await self.client.text_document_hover_async(request)
        return found and found.contents.value


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig([sys.executable, "-m", "dimwise", "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("neovim")
    capabilities.general = None  # so that columns count UTF-16 units
    lsp_client.feature(types.WORKSPACE_INLAY_HINT_REFRESH)(lambda params: None)
    options = {"flags": ["--arg 0=n"]}
    await lsp_client.initialize_session(types.InitializeParams(capabilities, initialization_options=options))
    yield
    await lsp_client.shutdown_session()


async def test_hints_hover_diagnostics_and_settings(client):
    editor = Editor(client)
    assert await editor.type(LONGER) == []
    assert await editor.hints() == [(0, 18, "(n)"), (1, 4, "(n + 1)")]
    assert "makes n + 1 from n" in await editor.hover(2, 10) and await editor.hover(1, 12) is None

    (told,) = await editor.type(CONFLICT)
    assert (told.code, told.range.start.line, told.range.start.character, told.range.end.character) == ("conflict", 2, 9, 22)  # fmt: skip
    assert [note.location.range.start.line for note in told.related_information][:2] == [2, 1]
    assert (1, 4, "(n + 1)") in await editor.hints()

    await editor.type(ALIKE)
    assert ["(n)" in await editor.hover(3, 15), "(s1)" in await editor.hover(6, 15)] == [True, True]

    await editor.configure("--arg 0=7")
    await editor.type(LONGER.replace("@main", '@"\N{PILE OF POO}"').replace("\n", "\r\n"))
    assert await editor.hints() == [(0, 18, "(7)"), (1, 4, "(8)")]
    await editor.configure(["--no-such-flag"])
    await editor.hints()
    assert "dimwise.flags" in client.diagnostics[URI][0].message


async def test_the_server_outlives_half_typed_text_and_crashes(client, tmp_path):
    editor = Editor(client)
    for end in (0, 9, 40, 90, len(LONGER) - 3):
        assert [told.code for told in await editor.type(LONGER[:end])] == ["input"] * bool(end)
        assert await editor.hover(0, 17) is None
    rules = tmp_path / "rules.py"
    rules.write_text("import os, dimwise\nprint('noise')\n@dimwise.rule('my.op')\ndef rule(op, facts): os.abort()\n")
    await editor.configure(["--rules", str(rules)])
    (told,) = await editor.type(function(f"%r: {VECTOR}", '"my.op"() : () -> ()'))
    assert "crashed" in told.message
    assert await editor.type(LONGER) == [] and len(await editor.hints()) == 2


async def test_a_function_that_several_entries_reach_shows_the_shapes_of_all():
    def caller(name, size):
        return f"""func.func @{name}(%a: tensor<{size}xf32>) {{
          %c = tensor.cast %a : tensor<{size}xf32> to tensor<?xf32>
          call @open(%c) : (tensor<?xf32>) -> ()
          call @inner(%c) : (tensor<?xf32>) -> ()
          return
        }}\n"""

    callees = "".join(f"func.func {head}(%x: tensor<?xf32>) {{ return }}\n" for head in ("@open", "private @inner"))
    text = answers.Text("m.mlir", callees + caller("four", 4) + caller("eight", 8), ())
    labels = {hint.line: hint.label for hint in answers.findings(text).hints}
    assert (labels[1], labels[2]) == ("(s0)", "(4) from @four | (8) from @eight")
    assert answers.explanation(text, 2, 27).startswith("as reached from @four, one of 2 entries")
