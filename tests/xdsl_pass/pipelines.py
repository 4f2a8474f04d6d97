"""Seeded random stencil programs that use the whole dialect.

They keep clear of the faults of xDSL's pass, which `test_xdsl_faults.py` shows one by one.
"""

from random import Random

SWAP = "{strategy = #dmp.grid_slice_2d<#dmp.topo<2x2>, false>, swaps = []}"


def box(bounds):
    return "x".join(f"[{low},{high}]" for low, high in bounds)


class Pipeline:
    def __init__(self, seed, stages=4):
        self.rng = rng = Random(seed)
        self.rank = rng.randint(1, 3)
        self.lines, self.arguments, self.types, self.ranks, self.unused = [], [], {}, {}, set()
        for _ in range(rng.randint(1, 2)):
            self.load(self.rank)
        if self.rank > 1 and rng.random() < 0.4:
            self.load(rng.randint(1, self.rank - 1))
        for _ in range(rng.randint(1, stages)):
            rng.choice([self.apply, self.apply, self.apply, self.combine, self.swapped_apply])()
        for name in list(self.types):
            if name in self.unused or (self.ranks[name] == self.rank and rng.random() < 0.1):
                self.store(name)

    def __str__(self):
        return "\n".join([f"func.func @main({', '.join(self.arguments)}) {{", *self.lines, "func.return", "}"])

    def name(self):
        return f"%v{len(self.lines)}"

    def open_type(self, rank):
        return f"!stencil.temp<{'?x' * rank}f64>"

    def define(self, name, declared, rank):
        self.types[name], self.ranks[name] = declared, rank
        self.unused.add(name)

    def field(self, rank, margin):
        declared, name = f"!stencil.field<{box([(-margin, 32 + margin)] * rank)}xf64>", f"%f{len(self.arguments)}"
        if self.rng.random() < 0.5:
            self.arguments.append(f"{name}: {declared}")
            return name, declared
        dynamic = f"!stencil.field<{'?x' * rank}f64>"
        self.arguments.append(f"{name}: {dynamic}")
        self.lines.append(f"{name}c = stencil.cast {name} : {dynamic} -> {declared}")
        return f"{name}c", declared

    def load(self, rank):
        field, declared = self.field(rank, self.rng.choice([1, 2, 4, 12, 12, 12]))
        name = self.name()
        self.lines.append(f"{name} = stencil.load {field} : {declared} -> {self.open_type(rank)}")
        self.define(name, self.open_type(rank), rank)
        return name

    def store(self, name):
        rank = self.ranks[name]
        field, declared = self.field(rank, 0)
        low, high = ([self.rng.randint(*span) for _ in range(rank)] for span in ((0, 3), (29, 32)))
        self.lines.append(f"stencil.store {name} to {field}(<{low}, {high}>) : {self.types[name]} to {declared}")

    def access(self, result, argument, source):
        rng, declared = self.rng, self.types[source]
        if self.ranks[source] == self.rank and rng.random() < 0.2:
            low, high = ([rng.randint(*span) for _ in range(self.rank)] for span in ((-2, 0), (0, 2)))
            at = ", ".join(["%here"] * self.rank)
            return f"{result} = stencil.dyn_access {argument}[{at}] in <{low}> : <{high}> : {declared}"
        axes = rng.sample(range(self.rank), self.ranks[source])
        offsets = ", ".join(str(rng.randint(-2, 2)) if axis in axes else "_" for axis in range(self.rank))
        read = f"stencil.access {argument}[{offsets}] : {declared}"
        if rng.random() < 0.15:
            inner = f"{result}i = {read}\nscf.yield {result}i : f64"
            return f"{result} = scf.if %never -> (f64) {{\n{inner}\n}} else {{\nscf.yield %zero : f64\n}}"
        return f"{result} = {read}"

    def apply(self, count=None, sources=None, buffers=True):
        rng, name = self.rng, self.name()
        sources = sources or rng.choices(list(self.types), k=rng.randint(1, 3))
        results = [f"{name}r{i}" for i in range(count or rng.choice([1, 1, 2, 3]))]
        declared = self.open_type(self.rank)
        if buffers and rng.random() < 0.15:
            declared = (
                f"!stencil.temp<{box([(rng.randint(-1, 8), rng.randint(24, 33)) for _ in range(self.rank)])}xf64>"
            )
        body = ["%here = arith.constant 0 : index", "%never = arith.constant false", "%zero = arith.constant 0.0 : f64"]
        body.append("%foldable = arith.addi %here, %here : index")
        reads = [(i, source) for i, source in enumerate(sources) for _ in range(rng.randint(1, 2))]
        body += [self.access(f"%x{n}", f"%a{i}", source) for n, (i, source) in enumerate(reads)]
        returned = ", ".join(f"%x{rng.randrange(len(reads))}" for _ in results)
        body.append(f"stencil.return {returned} : {', '.join(['f64'] * len(results))}")
        bound = ", ".join(f"%a{i} = {source} : {self.types[source]}" for i, source in enumerate(sources))
        head = f"{', '.join(results)} = stencil.apply({bound}) -> ({', '.join([declared] * len(results))}) {{"
        self.lines += [head, *body, "}"]
        self.unused -= set(sources)
        for i, result in enumerate(results):
            if buffers and rng.random() < 0.25:
                self.lines.append(f"{result}b = stencil.buffer {result} : {declared} -> {declared}")
                results[i] = f"{result}b"
            self.define(results[i], declared, self.rank)
        return results

    def swapped_apply(self):
        if self.rank == 1:
            self.apply()
            return
        loaded = self.load(self.rank)
        declared, name = self.types.pop(loaded), self.name()
        self.lines.append(f'{name} = "dmp.swap"({loaded}) {SWAP} : ({declared}) -> {declared}')
        self.define(name, declared, self.rank)
        self.apply(sources=[name])
        del self.types[name]

    def combine(self):
        rng = self.rng
        pairs, lower_only, upper_only = rng.randint(1, 2), rng.randint(0, 1), rng.randint(0, 1)
        lower = self.apply(pairs + lower_only, buffers=False)
        upper = self.apply(pairs + upper_only, buffers=False)
        declared, name = self.open_type(self.rank), self.name()

        def group(names):
            return f"{', '.join(names)} : {', '.join([declared] * len(names))}"

        results = [f"{name}r{i}" for i in range(pairs + lower_only + upper_only)]
        index = rng.choice([14, 15, 16, 16, 17, 18, 18, 60])
        text = (
            f"{rng.randrange(self.rank)} at {index} lower = ({group(lower[:pairs])}) upper = ({group(upper[:pairs])})"
        )
        text += f" lowerext = {group(lower[pairs:])}" * lower_only + f" upperext = {group(upper[pairs:])}" * upper_only
        self.lines.append(f"{', '.join(results)} = stencil.combine {text} : {', '.join([declared] * len(results))}")
        self.unused -= {*lower, *upper}
        for result in results:
            self.define(result, declared, self.rank)


def chain(stages, margin):
    """Each stage reads one point further to the left."""
    temp, field = "!stencil.temp<?xf64>", f"!stencil.field<[-{margin},64]xf64>"
    lines = [f"func.func @main(%in: {field}, %out: {field}) {{", f"%t0 = stencil.load %in : {field} -> {temp}"]
    for i in range(stages):
        lines += [
            f"%t{i + 1} = stencil.apply(%x = %t{i} : {temp}) -> ({temp}) {{",
            f"%here = stencil.access %x[0] : {temp}",
            f"%left = stencil.access %x[-1] : {temp}",
            "stencil.return %left : f64",
            "}",
        ]
    return "\n".join([*lines, f"stencil.store %t{stages} to %out(<[0], [64]>) : {temp} to {field}", "func.return", "}"])
