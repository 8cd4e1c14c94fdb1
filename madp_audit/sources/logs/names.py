"""What people call the columns of a log."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SIDE = _words("side dataset input world neighbour neighbor db database")
# The likeliest come first.
RUN = ("run", "trial", "iteration", "iter", "rep", "repetition", "replicate", "draw", "seed")
KEY = _words("key group grp bucket bin partition category")
VALUE = _words("value output outcome result")
# Row numbers, unless the log turns out to have a run column as well.
COUNTER = _words("id index idx i row unnamed0")
# A column with one of these words in its name may well be no part of the output.
BOOKKEEPING = _words(
    "time timestamp ts date datetime elapsed duration latency ms host pid thread worker version seed id uuid "
    "at created started finished clock epoch "
    "true truth exact raw actual real expected original input noise error note notes comment remarks"
)
# A column with one of these words in its name may say which request a row is from, or when.
STAMP = _words(
    "time timestamp ts date datetime at created started finished clock epoch "
    "id uuid request req seq sequence serial counter"
)
# Of one training run, with a row for each canary.
MEMBER = _words(
    "member members membership ismember included isincluded include inclusion isin in inout intrain "
    "intraining intrainingset istrain inserted coin coins mask"
)
SCORE = _words("score scores loss losses")
CANARY = _words("canary canaryid canaryindex canaryidx canaryno")
ONE_RUN_HINT = (
    "suggests the scores of one training run. If so, the rows are not independent runs and no bound of "
    "`samples` is valid: use `madp-audit canaries`"
)

_ALL = SIDE | set(RUN) | KEY | VALUE


def stem(name: str) -> str:
    """`Run ID`, `run_id` and `runId` are all `run`."""
    letters = re.sub(r"[\W_]+", "", name.casefold())
    shorter = re.sub(r"(?:id|index|name|no|number|s)$", "", letters)
    return shorter if shorter in _ALL else letters


def has_role(name: str) -> bool:
    return stem(name) in _ALL


def is_about_canaries(name: str) -> bool:
    """Whether a column or a file of this name speaks of canaries, or of members of a training set."""
    return bool(re.search(r"canar[yi]|member(?!ed)|^(is)?included$|^intrain", stem(name)))


def is_value(name: str) -> bool:
    return stem(name) in VALUE


def numbers_runs(name: str) -> bool:
    """Whether a column of this name is hardly an output, as a column of draws may be."""
    return stem(name) in RUN and stem(name) != "draw"


def is_bookkeeping(name: str) -> bool:
    return not BOOKKEEPING.isdisjoint(_parts(name))


def is_stamp(name: str) -> bool:
    return not STAMP.isdisjoint(_parts(name))


def _parts(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
