"""The examples of the serving guide run, and print what the page says."""

import re
import shlex

from support import EXAMPLES

from examples import llm


def test_the_guide(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "llm.jaxexport").write_bytes(llm.exported(llm.Config(), llm.initial_weights(llm.Config())).serialize())
    blocks = re.findall(r"```(\w*)\n(.*?)```", (EXAMPLES.parent / "docs" / "serving.md").read_text(), re.DOTALL)
    assert {"console", "sh", "python"} < {language for language, _ in blocks}
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            assert run(*shlex.split(line)[1:]).status == 0
        if language == "console":
            command, _, expected = code.partition("\n")
            done = run(*shlex.split(command)[2:])
            assert re.fullmatch(".*".join(map(re.escape, expected.split("..."))), done.err + done.out, re.DOTALL), done
