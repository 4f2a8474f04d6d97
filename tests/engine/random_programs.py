"""Random programs of nested branches, loops and blocks over vectors, and an interpreter that runs them on sizes."""

from itertools import count

T = "tensor<?xf32>"


class Writer:
    def __init__(self, rng, coins):
        self.rng, self.coins, self.names, self.lines = rng, coins, count(), []

    def name(self):
        return f"%v{next(self.names)}"

    def emit(self, text):
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def size(self, pool):
        if self.rng.random() < 0.3:
            return f"%c{self.rng.randrange(4)}"
        return self.emit(f"tensor.dim {self.pick(pool)}, %c0 : {T}")

    def pick(self, pool):
        return pool[-1] if self.rng.random() < 0.4 else self.rng.choice(pool)

    def test(self, pool):
        if self.coins and self.rng.random() < 0.2:
            return self.emit("memref.load %coin[] : memref<i1>")
        predicate = self.rng.choice(["slt", "sge", "eq", "ne"])
        return self.emit(f"arith.cmpi {predicate}, {self.size(pool)}, {self.size(pool)} : index")

    def ops(self, pool, depth):
        pool = list(pool)
        for _ in range(self.rng.randint(1, 2)):
            simple = [self.grow, self.grow, self.new, self.halve, self.add, self.cast, self.check]
            nested = [self.if_, self.for_, self.while_, self.diamond, self.cycle] * 2 if depth else []
            pool.append(self.rng.choice(simple + nested)(pool, depth - 1))
        return pool

    def grow(self, pool, depth):
        return self.emit(f"tensor.concat dim(0) {self.pick(pool)}, {self.rng.choice(pool[:2])} : ({T}, {T}) -> {T}")

    def new(self, pool, depth):
        return self.emit(f"tensor.empty({self.size(pool)}) : {T}")

    def halve(self, pool, depth):
        return self.emit(f"tensor.empty({self.emit(f'arith.divui {self.size(pool)}, %c2 : index')}) : {T}")

    def add(self, pool, depth):
        return self.emit(f"arith.addf {self.pick(pool)}, {self.pick(pool)} : {T}")

    def cast(self, pool, depth):
        fixed = f"tensor<{self.rng.randrange(1, 5)}xf32>"
        return self.emit(f"tensor.cast {self.emit(f'tensor.cast {self.pick(pool)} : {T} to {fixed}')} : {fixed} to {T}")

    def check(self, pool, depth):
        self.lines.append(f'cf.assert {self.test(pool)}, "checked"')
        return self.pick(pool)

    def finish(self, pool, depth, last):
        self.lines.append(last.replace("VALUE", self.pick(self.ops(pool, depth))))

    def if_(self, pool, depth):
        result = self.emit(f"scf.if {self.test(pool)} -> {T} {{")
        self.finish(pool, depth, f"scf.yield VALUE : {T} }} else {{")
        self.finish(pool, depth, f"scf.yield VALUE : {T} }}")
        return result

    def for_(self, pool, depth):
        i, carried, step = self.name(), self.name(), self.rng.choice(["%c1", "%c2"])
        bounds = f"{self.rng.choice(['%c0', '%c1'])} to {self.size(pool[:2])} step {step}"
        result = self.emit(f"scf.for {i} = {bounds} iter_args({carried} = {self.pick(pool)}) -> {T} {{")
        indexed = self.emit(f"tensor.empty({i}) : {T}")
        self.finish([*pool, indexed, carried], depth, f"scf.yield VALUE : {T} }}")
        return result

    def going(self, pool, i, carried, limit):
        kind = self.rng.random()
        if kind < 0.2:
            return self.test([*pool, carried])
        counter = i if kind < 0.8 else self.emit(f"tensor.dim {carried}, %c0 : {T}")
        return self.emit(f"arith.cmpi {self.rng.choice(['slt', 'slt', 'ne'])}, {counter}, {limit} : index")

    def while_(self, pool, depth):
        result, i, carried, j, passed = (self.name() for _ in range(5))
        limit, types = self.size(pool[:2]), f"index, {T}"
        self.lines.append(
            f"{result}:2 = scf.while ({i} = %c0, {carried} = {self.pick(pool)}) : ({types}) -> ({types}) {{"
        )
        going = self.going(pool, i, carried, limit)
        forwarded = self.pick(self.ops([*pool, carried], 0)) if self.rng.random() < 0.3 else carried
        self.lines.append(
            f"scf.condition({going}) {i}, {forwarded} : {types} }} do {{ ^bb0({j}: index, {passed}: {T}):"
        )
        self.finish(
            [*pool, passed], depth, f"scf.yield {self.emit(f'arith.addi {j}, %c1 : index')}, VALUE : {types} }}"
        )
        return f"{result}#1"

    def labels(self, number):
        return [f"^b{next(self.names)}" for _ in range(number)]

    def diamond(self, pool, depth):
        (left, right, end), joined = self.labels(3), self.name()
        result = self.emit(f"scf.execute_region -> {T} {{")
        self.lines.append(f"cf.cond_br {self.test(pool)}, {left}, {right}\n{left}:")
        leave = self.rng.choice([f"cf.br {end}(VALUE : {T})", f"scf.yield VALUE : {T}"])
        self.finish(pool, depth, f"{leave}\n{right}:")
        self.finish(pool, depth, f"cf.br {end}(VALUE : {T})\n{end}({joined}: {T}):")
        self.finish([*pool, joined], 0, f"scf.yield VALUE : {T} }}")
        return result

    def cycle(self, pool, depth):
        (head, body, end), i, carried, left = self.labels(3), self.name(), self.name(), self.name()
        limit = self.size(pool[:2])
        result = self.emit(f"scf.execute_region -> {T} {{")
        self.lines.append(f"cf.br {head}(%c0, {self.pick(pool)} : index, {T})\n{head}({i}: index, {carried}: {T}):")
        going, out = self.going(pool, i, carried, limit), f"{end}({carried} : {T})"
        if self.rng.random() < 0.5:
            self.lines.append(f"cf.cond_br {going}, {body}, {out}\n{body}:")
        else:
            self.lines.append(f"cf.cond_br {self.emit(f'arith.xori {going}, %true : i1')}, {out}, {body}\n{body}:")
        again = f"{head}({self.emit(f'arith.addi {i}, %c1 : index')}, VALUE : index, {T})"
        breaks = f"cf.cond_br {self.test([*pool, carried])}, {end}(VALUE : {T}), {again}"
        self.finish([*pool, carried], depth, f"{self.rng.choice([f'cf.br {again}', breaks])}\n{end}({left}: {T}):")
        self.finish([*pool, carried, left], 0, f"scf.yield VALUE : {T} }}")
        return result


def random_program(rng, depth=2, coins=True):
    """With `coins`, some conditions are run-time data."""
    writer = Writer(rng, coins)
    writer.lines += [f"%c{n} = arith.constant {n} : index" for n in range(4)] + ["%true = arith.constant true"]
    pool = writer.ops(writer.ops(["%x", "%y"], depth), depth)
    head = f"func.func @main(%x: {T}, %y: {T}, %coin: memref<i1>) -> {T} {{"
    return "\n".join([head, *writer.lines, f"return {pool[-1]} : {T}", "}"])


class Stops(Exception):
    """The run does not complete."""


class Fails(Stops):
    """An assertion stops the run."""


class Run:
    """A vector is held as a tuple of its size. `seen` has every value that each name took."""

    def __init__(self, function, sizes, rng):
        self.values, self.seen, self.rng, self.fuel = {}, {}, rng, 300
        self.results = self.region(function.body, [*((size,) for size in sizes), ()])

    def bind(self, names, types, values):
        for name, declared, value in zip(names, types, values, strict=True):
            if declared.shape and declared.shape[0] not in (None, value[0]):
                raise Stops
            self.values[name] = value
            self.seen.setdefault(name, set()).add(value)

    def region(self, region, arguments):
        block, blocks = region[0], {block.label: block for block in region}
        while True:
            self.bind(block.arguments, block.types, arguments)
            for op in block.ops[:-1]:
                self.bind(op.results, op.key.result_types, self.op(op, *[self.values[name] for name in op.operands]))
            last, self.fuel = block.ops[-1], self.fuel - 1
            arguments = [self.values[name] for name in last.operands]
            if self.fuel < 0:
                raise Stops
            if not last.successors:
                return arguments
            taken = 0
            if last.name == "cf.cond_br":
                taken, split = 1 - arguments[0], 1 + last.key.get("operandSegmentSizes")[1]
                arguments = arguments[split:] if taken else arguments[1:split]
            block = blocks[last.successors[taken]]

    def op(self, op, *given):
        match op.name:
            case "arith.constant":
                return [int(op.key.get("value"))]
            case "cf.assert":
                if not given[0]:
                    raise Fails
                return []
            case "memref.load":
                return [self.rng.randrange(2)]
            case "tensor.dim":
                return [given[0][0]]
            case "tensor.empty":
                return [given or op.key.result_types[0].shape]
            case "tensor.concat":
                return [(given[0][0] + given[1][0],)]
            case "tensor.cast" | "arith.addf":
                if given[0] != given[-1]:
                    raise Stops
                return given[:1]
            case "arith.addi" | "arith.divui" | "arith.xori":
                a, b = given
                return [a + b if op.name == "arith.addi" else a ^ b if op.name == "arith.xori" else a // b]
            case "arith.cmpi":
                a, b = given
                return [int({0: a == b, 1: a != b, 2: a < b, 5: a >= b}[op.key.get("predicate")])]
            case "scf.if":
                return self.region(op.regions[1 - given[0]], [])
            case "scf.execute_region":
                return self.region(op.regions[0], [])
            case "scf.for":
                carried = given[3:]
                for i in range(*given[:3]):
                    carried = self.region(op.regions[0], [i, *carried])
                return carried
            case "scf.while":
                while (tested := self.region(op.regions[0], given))[0]:
                    given = self.region(op.regions[1], tested[1:])
                return tested[1:]
        raise NotImplementedError(op.name)
