"""Random formulas as Python text, so that Python itself gives their true values."""

NAMES = ("a", "b", "c")


def formula(rng, depth, names=NAMES):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*names, *names, str(rng.randint(-3, 6))])
    x, y = formula(rng, depth - 1, names), formula(rng, depth - 1, names)
    k = rng.choice([2, 2, 3, 4, 5, -2])
    return rng.choice(
        [
            f"({x} + {y})",
            f"({x} - {y})",
            f"({x} * {y})",
            f"({k} * {x})",
            f"({x} // {k})",
            f"({x} % {k})",
            f"({x} // max(1, {y}))",
            f"({x} % max(1, {y}))",
            f"min({x}, {y})",
            f"max({x}, {y})",
            f"({x} if {condition(rng, depth - 1, names)} else {y})",
        ]
    )


def condition(rng, depth, names=NAMES):
    if depth and rng.random() < 0.25:
        return f"({condition(rng, depth - 1, names)} {rng.choice(['and', 'or', 'and not'])} {condition(rng, depth - 1, names)})"
    sign = rng.choice(["==", "==", "!=", "<", "<=", ">=", ">"])
    return f"({formula(rng, depth, names)} {sign} {formula(rng, rng.randint(0, depth), names)})"
