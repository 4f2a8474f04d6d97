"""`dimwise refine --bucket`"""

from __future__ import annotations

import os
from argparse import Namespace

from dimwise.api.buckets import naming, read_bucket
from dimwise.api.program import Program
from dimwise.cli import options as flags
from dimwise.cli.output import messages, output_format, write_programs
from dimwise.cli.progress import progress
from dimwise.cli.reporting import say
from dimwise.errors import InputError

_FIELD = "{bucket}"
_OF_ONE_FUNCTION = {"jaxexport": "a JAX export", "onnx": "an ONNX model"}


def run(options: Namespace) -> int:
    buckets = _buckets(options)
    (source, name), *others = flags.sources(options.file, options)
    if others:
        raise InputError("--bucket takes one program, and not the parts of a split file")
    with progress(len(buckets)) as show:

        def begin(bucket: str) -> None:
            show(list(buckets).index(bucket), f"refining {bucket}")

        show(0, "reading")
        program = flags.load(source, name)
        show(0, "analysing")
        analysis = flags.analyse(program, options, {})
        format, pattern = output_format(options.output, program, options), options.output or ""
        single = _OF_ONE_FUNCTION.get(program._document.format) or _OF_ONE_FUNCTION.get(format)
        apart = _FIELD in pattern
        if single and len(buckets) > 1 and not apart:
            raise InputError(
                f"{single} holds one function; give each bucket a file, as with -o 'model_{_FIELD}.{format}'"
            )
        made: dict[str | None, Program] = {}
        if single or apart:
            for bucket, text in buckets.items():
                begin(bucket)
                target = options.output and options.output.replace(_FIELD, bucket)
                with naming(bucket):
                    made[target] = analysis.refine(
                        None, *read_bucket(bucket, text), emit_assumptions=options.emit_assumptions
                    )
        else:
            made[options.output] = analysis.buckets(buckets, begin, emit_assumptions=options.emit_assumptions)
        show(len(buckets), "writing")
        if format == "onnx" and len(made) > 1 and _FIELD not in os.path.dirname(pattern):
            program._document.share_weights(f"{pattern.replace(_FIELD, 'weights')}.data")
        for target, refined in made.items():
            write_programs(target, [refined], options)
    for message in dict.fromkeys(message for refined in made.values() for message in messages(refined)):
        say(message)
    return 0


def _buckets(options: Namespace) -> dict[str, str]:
    """What `--set` gives goes into each."""
    shared, *others = flags.size_sets(options)
    if others:
        raise InputError("with --bucket, --set takes one value for each symbol; give a bucket for each other value")
    found: dict[str, str] = {}
    for text in options.bucket:
        name, colon, sizes = (part.strip() for part in text.partition(":"))
        if not colon:
            raise InputError(f"--bucket takes NAME:SIZES, as in decode:b=1,s=1; got {text[:80]!r}")
        if name in found:
            raise InputError(f"two buckets are called {name}")
        found[name] = ", ".join(filter(None, [flags.sizes_text(shared), sizes]))
        read_bucket(name, found[name])
    return found
