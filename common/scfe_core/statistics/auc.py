"""The area under the ROC curve, in the clear."""

import numpy as np

from scfe_core.type_aliases import Floats


def weighted_auc(truth: Floats, chances: Floats) -> float | None:
    """Each class against the rest, averaged by the classes' sizes, so that a class of one cannot sway it.

    `truth` holds class codes, and `chances` a column for each class. None unless two classes occur.
    """
    from sklearn.metrics import roc_auc_score  # slow to import, and a prediction has no use for it

    codes, sizes = np.unique(truth.astype(np.int64), return_counts=True)
    if len(codes) < 2:
        return None
    return float(
        np.average([roc_auc_score(truth == code, chances[:, code]) for code in codes], weights=sizes)
    )
