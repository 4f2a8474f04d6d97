"""Programs of one HLO op, and what a host's verifier says of them."""


def _type(short):
    return short if short.startswith(("!", "tuple")) else f"tensor<{short}>"


def program(name, operands, results, attributes="", regions=""):
    """A function of one op. Types are written without `tensor<>`, and separated by semicolons."""
    ins, outs = ([_type(short) for short in types.split("; ")] for types in (operands, results))
    names, out = [f"%a{i}" for i in range(len(ins))], ", ".join(outs)
    return f"""func.func @main({", ".join(map("{}: {}".format, names, ins))}) -> ({out}) {{
      %r:{len(outs)} = "{name if "." in name else "stablehlo." + name}"({", ".join(names)}) {regions} {{{attributes}}} : ({", ".join(ins)}) -> ({out})
      return {", ".join(f"%r#{i}" for i in range(len(outs)))} : {out}
    }}"""


def call(target, operands, results, attributes=""):
    return program(
        "custom_call", operands, results, f'call_target_name = "{target}"{", " * bool(attributes)}{attributes}'
    )


def verifies(upstream, text):
    try:
        upstream.ir.Module.parse(text, upstream.context)
    except Exception as error:
        assert type(error).__name__ == "MLIRError"
        return False
    return True
