"""How long the language server takes from an edit of a 1,000-op file to its hints: `python -m benchmarks.editor`."""

from __future__ import annotations

import asyncio
import sys
import time
from statistics import median

from lsprotocol import types
from pygls.lsp.client import LanguageClient

OPS, EDITS = 1000, 7
URI = "file:///model.mlir"
ANY = "tensor<?x?x64xf32>"


def program(first_pad: int) -> str:
    """Every fourth op makes a new size, so an edit at the top changes each hint."""
    lines = ["%zero = stablehlo.constant dense<0.0> : tensor<f32>"]
    for i in range(0, OPS, 4):
        high = f"high = [0, {1 if i else first_pad}, 0], interior = [0, 0, 0]"
        lines += [
            f"%v{i + 1} = stablehlo.pad %v{i}, %zero, low = [0, 0, 0], {high} : ({ANY}, tensor<f32>) -> {ANY}",
            f"%v{i + 2} = stablehlo.dot_general %v{i + 1}, %w, contracting_dims = [2] x [0]"
            f" : ({ANY}, tensor<64x64xf32>) -> {ANY}",
            f"%v{i + 3} = stablehlo.tanh %v{i + 2} : {ANY}",
            f"%v{i + 4} = stablehlo.add %v{i + 3}, %v{i + 1} : {ANY}",
        ]
    header = f"func.func @main(%v0: {ANY}, %w: tensor<64x64xf32>) -> {ANY} {{"
    return "\n".join([header, *lines, f"return %v{OPS} : {ANY}", "}"])


async def main() -> None:
    client = LanguageClient("benchmark", "1")
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: None)
    await client.start_io(sys.executable, "-m", "dimwise", "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    client.initialized(types.InitializedParams())
    everything = types.Range(types.Position(0, 0), types.Position(2 * OPS, 0))
    seconds = []
    for edit in range(EDITS + 1):
        text, start = program(edit + 1), time.perf_counter()
        if edit:
            identifier = types.VersionedTextDocumentIdentifier(edit, URI)
            change = types.TextDocumentContentChangeWholeDocument(text)
            client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, [change]))
        else:
            client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "mlir", 0, text)))
        request = types.InlayHintParams(types.TextDocumentIdentifier(URI), everything)
        hints = await client.text_document_inlay_hint_async(request)
        seconds.append(time.perf_counter() - start)
        if not hints or hints[-1].label != f"(s0, s1 + {edit + OPS // 4}, 64)":
            raise SystemExit("the hints are not those of the latest text")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    print(
        f"first hints: {seconds[0]:.2f} s; after an edit: {median(seconds[1:]):.2f} s, at most {max(seconds[1:]):.2f} s"
    )


if __name__ == "__main__":
    asyncio.run(main())
