"""Figures quoted from Hareb, Martinet and Miramond, on DSEC-Semantic. None is ours.

Keys are thresholds, or WHOLE and SPLIT for the two baselines. Speeds are by the paper's Eq. 3.
"""

WHOLE, SPLIT = "whole frame", "split"
CLASSES = 11  # of DSEC-Semantic, which every quoted score is over
THRESHOLDS = (2.1, 3.5, 4.0, 4.5, 4.75, 5.0, 5.25, 6.0, 8.0, 10.0)
FLOW_SEQUENCES = ("zurich_city_01_a", "zurich_city_02_a", "zurich_city_08_a")

Quoted = dict[str | float, tuple[float, ...]]
_ROWS: tuple[str | float, ...] = (WHOLE, SPLIT, 4.0, 4.75, 5.25, 6.0, 8.0, 10.0)


def _by_row(*columns: tuple[float, ...], rows: tuple[str | float, ...] = _ROWS) -> Quoted:
    return dict(zip(rows, zip(*columns, strict=True), strict=True))


# Table 1: mIoU and speed.
SCORES = _by_row(
    (54.46, 54.19, 53.05, 52.71, 52.52, 52.19, 51.56, 51.11),
    (151.25, 47.34, 542.62, 666.52, 759.85, 916.82, 1261.00, 1513.67),
)
# Table 2: ACC and MAC over the test split. The conclusion gives the firing rate.
OPERATIONS: Quoted = {WHOLE: (5.99e12, 19.2), 4.75: (3.30e12,), 10.0: (2.17e12,)}
# Table 3: left, middle and right regions segmented, of 2,791 frames.
REGIONS = _by_row(
    (2791, 1894, 1711, 1600, 1473, 1200, 1032),
    (2791, 787, 742, 707, 680, 636, 621),
    (2791, 1890, 1747, 1658, 1514, 1266, 1111),
    rows=_ROWS[1:],
)
# Table 4: mIoU and speed.
SEQUENCES = {
    "zurich_city_14_c": _by_row(
        (50.27, 50.14, 48.50, 48.09, 47.84, 47.39, 46.67, 46.26),
        (151.40, 46.21, 834.55, 1047.65, 1133.77, 1296.16, 1659.46, 1751.33),
    ),
    "zurich_city_13_a": _by_row(
        (52.62, 51.93, 51.20, 50.67, 50.65, 50.48, 50.14, 49.31),
        (150.59, 46.35, 636.50, 879.96, 977.57, 1140.99, 1396.87, 1733.92),
    ),
    "zurich_city_15_a": _by_row(
        (54.37, 54.16, 53.49, 53.23, 53.05, 52.80, 52.18, 51.64),
        (151.34, 46.70, 228.00, 332.56, 397.23, 538.49, 883.96, 1115.10),
    ),
}
# Table 5: kind, millions of parameters, input and mIoU.
METHODS = {
    "ESS": ("ANN", 12.91, "events", 53.29),
    "HALSIE": ("hybrid", 1.82, "events and frames", 52.43),
    "the paper, threshold 5.25": ("SNN", 0.33, "events and frames", 52.52),
}
# Table 6, on FLOW_SEQUENCES at 10 Hz: mIoU and speed, by how a mask is reused.
_FLOW_ROWS: tuple[str | float, ...] = (WHOLE, SPLIT, 3.5, 4.0, 4.5, 5.0, 6.0)
FLOW = {
    "move": _by_row(
        (52.60, 52.22, 51.47, 51.46, 51.19, 50.91, 50.76),
        (155.82, 5.41, 5.42, 5.44, 5.45, 5.42, 5.44),
        rows=_FLOW_ROWS,
    ),
    "copy": _by_row(
        (52.60, 52.22, 50.92, 50.74, 50.31, 49.92, 49.46),
        (155.82, 58.97, 180.58, 206.50, 262.47, 416.15, 533.90),
        rows=_FLOW_ROWS,
    ),
}
# Table 7: mIoU and speed, by rows and columns.
LAYOUTS: dict[tuple[int, int], Quoted] = {
    (1, 3): {SPLIT: (54.19, 47.34), 5.25: (52.52, 759.85)},
    (3, 1): {SPLIT: (50.92, 24.31), 3.5: (50.21, 521.16)},
    (2, 2): {SPLIT: (52.99, 43.14), 6.0: (50.81, 500.75)},
    (3, 3): {SPLIT: (50.60, 19.38), 4.0: (48.18, 65.52)},
}
# Fig. 2, at 10 Hz: mIoU.
HALF_RATE: Quoted = {2.1: (51.25,)}
