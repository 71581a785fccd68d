"""The Seoul study: temperature from the other weather readings, directly and by gradient descent.

    python examples/seoul.py SeoulBikeData.csv [FOLDER]

Give the file's path or address. Charts go into the folder. The data is by Sathishkumar, Park and
Cho (UCI repository, doi:10.24432/C5F62R, CC BY 4.0).
"""

import sys

import pandas as pd
from sklearn.model_selection import train_test_split

import leastwise as lw

source, folder = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else "build/seoul"
weather = pd.read_csv(source, encoding="cp1252").loc[:, "Temperature(°C)":"Snowfall (cm)"]
rest, test = train_test_split(weather, test_size=0.15, random_state=40)
train, validation = train_test_split(rest, test_size=0.17647, random_state=40)
study = {
    "target": "Temperature(°C)",
    "validation": validation,
    "test": test,
    "penalty": "ridge",
    "strength": 1 / len(train),
}

print(lw.fit(train, **study), end="\n\n")

swept = lw.sweep(
    train,
    **study,
    batch_sizes=[8, 128, 512, 2048, "full"],
    learning_rates=[0.001, 0.002, 0.005, 0.01, 0.015, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0],
)
print(swept)
swept.save_charts(folder)
