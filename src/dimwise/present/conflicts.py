from __future__ import annotations

from dimwise.engine.inputs import Promises
from dimwise.engine.records import Conflict
from dimwise.engine.run import Problem
from dimwise.hosts import Document


def explain(document: Document, problem: Problem, promises: Promises, conflict: Conflict) -> str:
    return f"{conflict.origin.op}: {conflict.origin.reason}: {conflict.condition} {conflict.origin.sides}"


def overflow(document, state):
    return "overflow"
