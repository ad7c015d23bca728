"""Formats the benchmark's results as the Markdown of docs/performance.md."""

from measurement import IS_QUICK


def format_number(value):
    """Rounds to three significant digits."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def format_duration(seconds):
    for unit, scale in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= scale:
            return f"{format_number(seconds / scale)} {unit}"
    return f"{format_number(seconds * 1e9)} ns"


def format_rate(seconds_per_item):
    return f"{format_number(1 / seconds_per_item)}/s"


def format_megabytes(byte_count):
    return f"{format_number(byte_count / 1e6)} MB"


def format_speedup(seconds, peer_seconds):
    return f"{format_number(peer_seconds / seconds)}x"


def format_goal(goal, is_met):
    return f"{goal}: {'met' if is_met else '**missed**'}"


def format_speedup_and_goal(seconds, peer_seconds, goal):
    """Returns two cells: the speedup, and whether it reaches the factor `goal`."""
    is_met = peer_seconds / seconds >= goal
    return format_speedup(seconds, peer_seconds), format_goal(f"{goal}x", is_met)


def print_section(title, description):
    warning = " **QUICK=1: these figures are not representative.**" if IS_QUICK else ""
    print(f"\n## {title}\n\n{description}{warning}")


def print_header(*headings):
    print()
    print_row(*headings)
    print_row(*["---"] * len(headings))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
