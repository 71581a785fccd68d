"""The advertising study: which medium sells? One model, trained on every installed back end.

    python examples/advertising.py marketing.csv [FOLDER]

Give the file's path or address. The data is from Kassambara's R package datarium.
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import leastwise as lw

source, folder = sys.argv[1], Path(sys.argv[2] if len(sys.argv) > 2 else "build/advertising")
folder.mkdir(parents=True, exist_ok=True)

print(lw.explore(source, target="sales", report=folder / "explore.html"), end="\n\n")
print(lw.fit(source, target="sales", report=folder / "fit.html"), end="\n\n")
print(lw.fit(source, "sales ~ youtube * facebook"), end="\n\n")

figure = Figure(layout="constrained")
panel = figure.subplots()
for at, backend in enumerate(["native", "torch", "keras", "mxnet", "jax"]):
    try:
        model = lw.fit(
            source,
            target="sales",
            backend=backend,
            batch_size=10,
            learning_rate=0.01,
            stop="never",
            epochs=40,
        )
    except lw.MissingLibraryError:
        print(f"{backend:7} is not installed")
        continue
    print(f"{backend:7}", *(f"{weight:14.10f}" for weight in model.coefficients["standardised"]))
    # The curves coincide, so each back end marks different epochs.
    panel.plot(
        model.history["epoch"],
        model.history["train_rmse"],
        marker="os^Dv"[at],
        markevery=(at, 5),
        label=backend,
    )
panel.set(
    xlabel="epoch",
    ylabel="training RMSE",
    title="One seed, one trajectory: batches of 10 on z-scores",
)
panel.legend()
figure.savefig(folder / "loss.png", dpi=130)
