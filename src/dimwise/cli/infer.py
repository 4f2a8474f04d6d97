"""`dimwise infer`"""

from __future__ import annotations

import json
from argparse import Namespace

from dimwise.api.analysis import Analysis
from dimwise.cli import options as flags
from dimwise.cli.output import SEPARATOR, protect_inputs, write_text
from dimwise.cli.reporting import report, say, told
from dimwise.errors import Error, ShapeError


def run(options: Namespace) -> int:
    protect_inputs(options)
    sizes, parts = flags.only_size_set(options), flags.sources(options.file, options)
    flags.rules(options)  # A malformed rule is no fault of a file.
    texts, status = [], 0
    for source, name in parts:
        try:
            analysis = flags.analyse(flags.load(source, name), options, sizes)
        except Error as error:
            status = max(status, report(error, name))
            if options.annotate and isinstance(error, ShapeError) and (known := error._known()):
                texts.append(Analysis(error._document, known).annotate())
            continue
        for warning in analysis.diagnostics:
            say(told(warning))
        texts.append(_text(analysis, options))
    if texts and not (status and options.output):
        write_text(options.output, ("" if options.json else SEPARATOR).join(texts))
    return status


def _text(analysis: Analysis, options: Namespace) -> str:
    if options.cost or options.per_device or options.fit is not None:
        from dimwise.cli.costs import with_costs

        return with_costs(analysis, options)
    if options.json:
        return json.dumps(analysis.to_dict()) + "\n"
    return analysis.annotate() if options.annotate else f"{analysis}\n"
