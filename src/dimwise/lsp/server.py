"""Shapes as inlay hints, `why` on hover, and diagnostics as the text changes."""

from __future__ import annotations

import asyncio
import re
import shlex
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from dimwise.diagnostics import Diagnostic
from dimwise.errors import InputError
from dimwise.lsp import answers
from dimwise.lsp.answers import FileFindings, Text
from dimwise.lsp.worker import Worker

_PAUSE = 0.1  # seconds without a keystroke before a text is analysed
_WORD = re.compile(rb'"[^"]*"|[\w%@$.#]+')
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class Server(LanguageServer):
    """`analyses` has, for each open file, the work on its latest text."""

    def __init__(self) -> None:
        super().__init__("dimwise", version("dimwise"))
        self.worker, self.flags = Worker(), tuple[str, ...]()
        self.analyses: dict[str, asyncio.Task[FileFindings | None]] = {}

    def text(self, uri: str) -> Text:
        return Text(PurePosixPath(unquote(uri)).name, self.workspace.get_text_document(uri).source, self.flags)

    def analyse(self, uri: str) -> None:
        self.analyses[uri] = asyncio.ensure_future(self._analyse(uri, self.text(uri)))

    async def _analyse(self, uri: str, text: Text) -> FileFindings | None:
        """None if the text has changed again meanwhile."""
        await asyncio.sleep(_PAUSE)
        async with self.worker.turn:
            if self.analyses.get(uri) is not asyncio.current_task():
                return None
            try:
                found = await self.worker.call(answers.findings, text)
            except InputError as error:
                found = FileFindings([Diagnostic("error", "input", str(error))], [])
        if self.analyses.get(uri) is not asyncio.current_task():
            return None
        lines = text.lines
        self.publish(uri, [self._diagnostic(uri, lines, diagnostic) for diagnostic in found.diagnostics])
        return found

    async def findings(self, uri: str) -> FileFindings | None:
        """Those of the latest text, or None if the file is not open."""
        while (task := self.analyses.get(uri)) is not None:
            # A request that the editor cancels must not cancel the analysis.
            if (found := await asyncio.shield(task)) is not None and self.analyses.get(uri) is task:
                return found
        return None

    def publish(self, uri: str, diagnostics: Sequence[types.Diagnostic]) -> None:
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics))

    def configure(self, settings: Any) -> None:
        """Takes `{"dimwise": {"flags": ...}}`, or its inner part."""
        section = settings.get("dimwise", settings) if isinstance(settings, dict) else None
        if isinstance(section, dict) and (flags := _flags(section.get("flags") or ())) != self.flags:
            self.flags = flags
            for uri in list(self.analyses):
                self.analyse(uri)
            workspace = self.client_capabilities.workspace
            if self.analyses and workspace and workspace.inlay_hint and workspace.inlay_hint.refresh_support:
                self.workspace_inlay_hint_refresh(None)

    async def ask_for_settings(self) -> None:
        if (workspace := self.client_capabilities.workspace) and workspace.configuration:
            items = [types.ConfigurationItem(section="dimwise")]
            for settings in await self.workspace_configuration_async(types.ConfigurationParams(items)) or ():
                self.configure(settings or None)

    def position(self, lines: Sequence[bytes], line: int, column: int) -> types.Position:
        before = lines[line - 1][: column - 1].decode(errors="ignore") if line <= len(lines) else ""
        return types.Position(line - 1, self.workspace.position_codec.client_num_units(before))

    def _range(self, lines: Sequence[bytes], line: int | None, column: int | None) -> types.Range:
        line, column = min(line or 1, len(lines)), column or 1
        word = _WORD.match(lines[line - 1], column - 1)
        end = word.end() + 1 if word else column + 1
        return types.Range(self.position(lines, line, column), self.position(lines, line, end))

    def _diagnostic(self, uri: str, lines: Sequence[bytes], found: Diagnostic) -> types.Diagnostic:
        notes = [f"{note.message}: {note.reason}" if note.reason else note.message for note in found.notes]
        related = [
            types.DiagnosticRelatedInformation(types.Location(uri, self._range(lines, note.line, note.column)), text)
            for note, text in zip(found.notes, notes, strict=True)
            if note.file == found.file and note.line is not None
        ]
        return types.Diagnostic(
            self._range(lines, found.line, found.column),
            "\n".join([found.message, *notes]),
            _SEVERITIES[found.severity],
            code=found.code,
            source="dimwise",
            related_information=related,
        )


def _flags(setting: Any) -> tuple[str, ...]:
    """A command line, or a list. In a list, `--assume s <= 512` may be one item."""
    if isinstance(setting, list):
        return tuple(word for item in map(str, setting) for word in item.split(None, int(item.startswith("--"))))
    try:
        return tuple(shlex.split(str(setting))) if setting else ()
    except ValueError:
        return (str(setting),)  # The parser of flags refuses it, where the user can see that.


server = Server()


@server.feature(types.INITIALIZE)
def _initialize(params: types.InitializeParams) -> None:
    server.configure(params.initialization_options)


@server.feature(types.INITIALIZED)
async def _initialized(params: types.InitializedParams) -> None:
    await server.ask_for_settings()


@server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
async def _configured(params: types.DidChangeConfigurationParams) -> None:
    if params.settings:
        server.configure(params.settings)
    else:
        await server.ask_for_settings()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.analyse(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    server.analyse(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.analyses.pop(params.text_document.uri, None)
    server.publish(params.text_document.uri, [])


@server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
async def _hints(params: types.InlayHintParams) -> list[types.InlayHint]:
    if (found := await server.findings(params.text_document.uri)) is None:
        return []
    lines = server.text(params.text_document.uri).lines
    return [
        types.InlayHint(
            server.position(lines, hint.line, hint.column),
            hint.label,
            types.InlayHintKind.Type,
            tooltip=hint.tooltip or None,
            padding_left=True,
        )
        for hint in found.hints
        if params.range.start.line <= hint.line - 1 <= params.range.end.line
    ]


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def _hover(params: types.HoverParams) -> types.Hover | None:
    uri = params.text_document.uri
    found = await server.findings(uri)
    if found is None or (not found.hints and any(diagnostic.code == "input" for diagnostic in found.diagnostics)):
        return None
    text, line = server.text(uri), params.position.line
    written = text.content.split("\n")[line : line + 1] or [""]
    at = server.workspace.position_codec.position_from_client_units(
        written, types.Position(0, params.position.character)
    )
    column = len(written[0][: at.character].encode(errors="replace")) + 1
    told = await asyncio.shield(_explanation(text, line + 1, column))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", told or "")), default=0))  # so that no text can close it
    return (
        types.Hover(types.MarkupContent(types.MarkupKind.Markdown, f"{fence}text\n{told}\n{fence}")) if told else None
    )


async def _explanation(text: Text, line: int, column: int) -> str | None:
    async with server.worker.turn:
        try:
            return await server.worker.call(answers.explanation, text, line, column)
        except InputError:
            return None


@server.feature(types.SHUTDOWN)
def _shutdown(params: None) -> None:
    server.analyses.clear()
    server.worker.stop()
