"""The marginaleffects package, which needs an older polars than ours. A job names the groups."""

import json
import sys

import marginaleffects
import pandas as pd
import statsmodels.formula.api as smf

table = pd.read_csv(sys.argv[1], dtype={"c0": "category", "c1": "category"})
model = smf.ols("y ~ x0 * x1 + I(x0**2) + x0 * c0", table).fit()
print("ready", flush=True)
for line in sys.stdin:
    slopes = marginaleffects.avg_slopes(model, variables="x0", by=line.strip() or True)
    print(json.dumps(sorted(slopes["estimate"])), flush=True)
