"""Taking samples in turns, and the lines that report them."""

from statistics import median


def interleaved(rounds, **sides):
    """Call each side once to warm it, and then in turns, so that noise falls on all alike."""
    samples = {name: [] for name in sides}
    for _ in range(rounds + 1):
        for name, side in sides.items():
            samples[name].append(side())
    return {name: taken[1:] for name, taken in samples.items()}


def figure(label, samples, unit):
    spread = f"({min(samples):,.2f} to {max(samples):,.2f})" if len(samples) > 1 else ""
    return f"{label:<52}{median(samples):>10,.2f} {unit:<6}{spread}"


def target(label, value, *, at_most=None, at_least=None):
    met = value <= at_most if at_least is None else value >= at_least
    goal = f"at most {at_most}" if at_least is None else f"at least {at_least}"
    return f"{label:<52}{value:>10.3f} {'':<6}target {goal}: {'met' if met else 'MISSED'}"


def ratio(label, ours, theirs, **goal):
    return target(label, median(ours) / median(theirs), **goal)
