"""Context size over time, as text."""

_BLOCKS = " ▁▂▃▄▅▆▇█"


def chart(sizes, window, width=100, height=5):
    """One column for each run of steps, as high as its largest request; the top is the window."""
    width = min(width, len(sizes))
    peaks = [max(sizes[len(sizes) * x // width : len(sizes) * (x + 1) // width]) / window for x in range(width)]
    return "\n".join(
        f"{(row + 1) / height:>5.0%} │"
        + "".join(_BLOCKS[round(8 * min(max(peak * height - row, 0), 1))] for peak in peaks)
        for row in reversed(range(height))
    )
