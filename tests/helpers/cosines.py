"""The equal-weighted cosine test, as plain loops from its formula."""

import math

from scipy import stats


def cosine_test(rows, overlap, period="cutoff"):
    """`rows` has a loss `gap` per row, and may have a `weight`."""
    rows = rows.rows(named=True)
    total = sum(row.get("weight", 1) for row in rows)
    mean = sum(row.get("weight", 1) * row["gap"] for row in rows) / total
    shares, pulls = {}, {}
    for row in rows:
        weight, at = row.get("weight", 1) / total, row[period]
        shares[at] = shares.get(at, 0) + weight
        pulls[at] = pulls.get(at, 0) + weight * (row["gap"] - mean)
    count = 1 / sum(share**2 for share in shares.values())
    most = round(count) - 1 if overlap == 1 else math.floor(0.75 * count / overlap + 1e-9)
    freedom = min(most, math.ceil(0.5 * count ** (2 / 3) - 1e-9))
    variance = 0
    for j in range(1, freedom + 1):
        before, wave = 0, 0
        for at in sorted(shares):
            wave += math.sqrt(2) * math.cos(math.pi * j * (before + shares[at] / 2)) * pulls[at]
            before += shares[at]
        variance += wave**2 / freedom
    margin = stats.t.ppf(0.975, freedom) * math.sqrt(variance)
    return {
        "difference": mean,
        "lower": mean - margin,
        "upper": mean + margin,
        "p_value": 2 * stats.t.sf(abs(mean) / math.sqrt(variance), freedom),
        "n": len(shares),
        "test": "cosine test over time",
    }
