"""How to train. This module is light, so that the command line can show its defaults."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

CHECKPOINT_EVERY = 200  # steps
CACHE_MB = 256  # of decoded frames, in each process
MAX_CHANNELS = 1024  # far past any core, but small enough to build and then refuse
INPUTS_TRAINED = ("frames", "events", "both")

NETWORK_WIDTHS = {
    "deep": (16, 32, 64, 64, 96),
    "shallow": (8, 16, 32, 32, 32),
    "paper": (16, 32, 64, 64, 64),
}


class CoreDefaults(NamedTuple):
    network: str
    work_budget: int  # engine cycles for each time step of a 640x440 frame


CORE_DEFAULTS = {
    "small": CoreDefaults("shallow", 600_000),
    "medium": CoreDefaults("shallow", 600_000),
    "full": CoreDefaults("deep", 1_300_000),
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A point of the schedule, such as `hard_at`, is a share of all the steps."""

    core: str = "full"  # that the model must fit, and whose engines `work_budget` counts
    network: str = "paper"
    widths: tuple[int, ...] = NETWORK_WIDTHS["paper"]
    steps: int | None = None
    epochs: int | None = None  # used when `steps` is None
    batch: int  # for each process
    optimiser: Literal["adam", "muon"]  # with Muon, the rate warms up and then falls to zero
    learning_rate: float
    sizes: tuple[tuple[int, int], ...]  # width and height of a batch, taken in turn
    augment: bool = False  # random crops of those sizes, instead of whole frames resized
    focused_share: float = 0.5  # of crops are drawn around a class, each as often as any other
    weather: bool = False  # shadows, fog, night and compact pixels on some crops
    night_share: float = 0.0  # of crops are lit by lamps under a black sky
    shares: tuple[float, ...] = ()  # of the data sets; by default, the roots of their sizes
    finish_at: float = 1.0  # from here the first data set, whose labels are true, is drawn more
    finishing_share: float = 0.0  # of the draws then go to it, before the shares divide the rest
    unaltered_share: float = 0.0  # of its crops then keep their own light and nearly their size
    mend_nights_at: float = 1.0  # from here, unlit trees high in further data sets count as sky
    balance_classes: bool = False
    lovasz_weight: float = 0.0
    work_budget: int | None = None  # for each time step
    furthest_threshold: float | None = None  # in deviations above the mean current
    soft_until: float = 0.0  # from here to `hard_at`, ramps harden into spikes
    hard_at: float = 0.0
    early_work_allowance: float = 0.0  # over the budget; it goes between `hard_at` and `tight_at`
    tight_at: float = 0.0
    fold_at: float = 1.0  # from here batch norm is folded: the integer model itself is trained
    consistency_at: float = 1.0
    consistency_weight: float = 0.0
    twin_width: float = 1.0  # in crops: a region should agree with the whole frame

    def count_steps(self, samples: int, processes: int) -> int:
        return self.steps or -(-(self.epochs or 1) * samples // (self.batch * processes))


_DEFAULT = Recipe(
    steps=36_000,
    batch=8,
    optimiser="muon",
    learning_rate=0.012,
    sizes=((288, 208), (176, 336)),
    augment=True,
    weather=True,
    finish_at=0.925,
    finishing_share=0.5,
    balance_classes=True,
    lovasz_weight=0.7,
    work_budget=CORE_DEFAULTS["full"].work_budget,
    furthest_threshold=2.0,
    soft_until=0.3,
    hard_at=0.72,
    early_work_allowance=2 / 13,
    tight_at=0.8,
    fold_at=0.85,
    consistency_at=0.85,
    consistency_weight=5.0,
    twin_width=1.25,
)
_FINE_TUNE = replace(
    _DEFAULT,
    steps=1000,
    learning_rate=0.006,
    furthest_threshold=None,
    soft_until=0.0,
    hard_at=0.0,
    finishing_share=0.0,
    early_work_allowance=0.0,
)
RECIPES = {
    "default": _DEFAULT,
    "fine-tune": _FINE_TUNE,
    "polish": replace(
        _DEFAULT,
        steps=24_000,
        learning_rate=0.009,
        night_share=0.08,
        soft_until=0.25,
        hard_at=0.7,
        unaltered_share=0.6,
        mend_nights_at=0.85,
        consistency_weight=6.5,
    ),
    "paper": Recipe(epochs=70, batch=4, optimiser="adam", learning_rate=0.02, sizes=((640, 440),)),
}
FOR_TRAINED = ("fine-tune", "polish")


def recipe_for(name: str, core: str, network: str | None = None) -> Recipe:
    """The named recipe, with a shape and a budget that suit `core`. The paper's has its own."""
    recipe, suited = RECIPES[name], CORE_DEFAULTS[core]
    network = network or (recipe.network if name == "paper" else suited.network)
    budget = recipe.work_budget and suited.work_budget
    widths = NETWORK_WIDTHS[network]
    return replace(recipe, core=core, network=network, widths=widths, work_budget=budget)
