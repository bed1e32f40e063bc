"""Draw the README's picture from simulated data.

python examples/benchmarks/draw_trust_map.py docs/trust-map.png
"""

import sys

from matplotlib.figure import Figure

from combiner import compare
from combiner.report import plot_trust_map, plot_weights

comparison = compare(scenario="regional_experts", rules=["auto"], splits=2, random_state=0)
figure = Figure(figsize=(8.6, 4), layout="constrained")
left, right = figure.subplots(1, 2)
plot_trust_map(comparison, "x1", "x2", ax=left)
plot_weights(comparison, "x2", ax=right)
figure.suptitle("Three experts, each accurate in a region that combiner was not told (simulated)")
figure.savefig(sys.argv[1], dpi=90)
