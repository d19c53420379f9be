"""What a model file says that it was trained on."""

import json
from collections.abc import Iterable

from segsnn.golden.model import Model
from segsnn.sw.datasets.labelled import Dataset
from segsnn.sw.datasets.layouts import DSEC_SPLITS

KEY = "trained_on"


def record_training(datasets: Iterable[Dataset], parent: Model | None) -> dict[str, str]:
    """The sequences of the training splits, and those that the model started from has seen."""
    names = {each.sequence_name(sample) for each in datasets for sample in each.split("train")}
    return {KEY: json.dumps(sorted(names | (trained_on(parent) if parent else set())))}


def trained_on(model: Model) -> set[str]:
    """Names as `Dataset.sequence_name` gives them."""
    if KEY in model.provenance:
        try:
            return set(json.loads(model.provenance[KEY]))
        except (ValueError, TypeError, RecursionError):  # provenance may be any text
            return set()
    # Without the key, the model was trained on the official split of this data set.
    kind = model.provenance.get("dataset", "")
    if kind.startswith("DSEC"):
        return {name for name in DSEC_SPLITS["train"] if name not in kind}
    return {"CamVid train"} if kind.startswith("CamVid") else set()
