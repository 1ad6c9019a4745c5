"""Run cleanlab or imagededup for `benchmarks.audit`, in a Python of their own, and print JSON."""

import json
import sys
from pathlib import Path

import numpy as np


def labels(path):
    """Both of cleanlab's documented ways: from a cross-validated model, and from the features."""
    from cleanlab import Datalab
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.model_selection import cross_val_predict

    data, found = np.load(path), {"find_label_issues": [], "Datalab": []}
    embeddings = data["embeddings"]
    for given in data["trials"]:
        models = (LogisticRegression(C=strength) for strength in (3, 10, 30, 100))
        chances = [cross_val_predict(m, embeddings, given, method="predict_proba") for m in models]
        best = chances[np.argmin([log_loss(given, chance) for chance in chances])]
        found["find_label_issues"].append(find_label_issues(given, best, n_jobs=1).tolist())
        lab = Datalab({"label": given}, label_name="label", verbosity=0)
        lab.find_issues(features=embeddings, issue_types={"label": {}})
        found["Datalab"].append(lab.get_issues("label")["is_label_issue"].tolist())
    return found


def copies(path):
    """The pairs within each hash's default distance."""
    from imagededup.methods import DHash, PHash

    found = {}
    for hasher in (PHash(verbose=False), DHash(verbose=False)):
        hashes = {file.name: hasher.encode_image(file) for file in Path(path).glob("*/*/*")}
        alike = hasher.find_duplicates(encoding_map=hashes, num_dist_workers=1)
        found[type(hasher).__name__] = [(name, other) for name in alike for other in alike[name]]
    return found


if __name__ == "__main__":
    print(json.dumps({"labels": labels, "copies": copies}[sys.argv[1]](sys.argv[2])))
