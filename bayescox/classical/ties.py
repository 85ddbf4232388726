"""The choice of likelihood for tied event times."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayescox.classical import discrete_ties, marginal_ties
from bayescox.classical.episodes import Episodes, RiskData
from bayescox.classical.interpolated_moments import InterpolatedMoments, pays
from bayescox.classical.newton import Evaluation
from bayescox.classical.partial_likelihood import RiskMoments, moments_in_range
from bayescox.data.design import Design
from bayescox.errors import OptionError, check_choice

# These two treat a tie as a whole; the others give each of its events a denominator.
JOINT = {"exact": discrete_ties.evaluate, "marginal": marginal_ties.evaluate}
TIES = ("efron", "breslow", *JOINT)

# Tied events times rows at risk: the first bounds memory (8 bytes each), the second time.
MAX_EXACT_TIE = 50_000_000
MAX_EXACT_TOTAL = 500_000_000


def check_ties(ties: str, design: Design, robust: bool) -> None:
    """Refuse an unknown method, or one that cannot serve this design."""
    check_choice("ties", ties, TIES)
    if ties not in JOINT:
        return
    if (design.weights != 1).any():
        raise OptionError(
            f"ties={ties!r} counts the ways to choose or order whole rows, so it cannot use the "
            f'weights in {design.weights_column!r}. Use ties="efron", or repeat the rows.'
        )
    if robust:
        raise OptionError(
            f"ties={ties!r} has no robust standard errors, which cluster(), robust=True and an id "
            'with several events ask for. Use ties="efron", or robust=False.'
        )


def check_size(ties: str, risk_data: RiskData) -> None:
    """Refuse, before any work, ties that are too large for the discrete likelihood."""
    if ties != "exact" or len(risk_data.sets.ties) == 0:
        return
    sets, _ = risk_data.sets.restrict(risk_data.sets.deaths > 1)
    # Rows are cut, and so enter afresh, wherever a function of time changes.
    cuts = np.searchsorted(risk_data.sets.ties, risk_data.edges)
    _, events, at_risk = discrete_ties.runs(
        sets, np.append(sets.first, cuts[cuts < len(sets.time)])
    )
    advice = 'Use ties="marginal", which has no such limit, or ties="efron".'
    worst = np.argmax(events * at_risk)
    if events[worst] * at_risk[worst] > MAX_EXACT_TIE:
        raise OptionError(
            f'With ties="exact", tied events times rows at risk may be {MAX_EXACT_TIE:,}. '
            f"Here {events[worst]:,} events share a time, and up to {at_risk[worst]:,} rows "
            f"are at risk. {advice}"
        )
    if events @ at_risk > MAX_EXACT_TOTAL:
        raise OptionError(
            'With ties="exact", tied events times rows at risk may add up to '
            f"{MAX_EXACT_TOTAL:,} over strata and entry times. These data have more. {advice}"
        )


def moments(risk_data: Iterable[Episodes], ties: str, beta: np.ndarray) -> Iterator[RiskMoments]:
    """The risk sets' moments at `beta`, block by block.

    A discrete fit takes Breslow's, as in R. A marginal fit takes Efron's, which approximate it.
    """
    efron = ties in ("efron", "marginal")
    moments_of: Callable[[Episodes], RiskMoments] = partial(RiskMoments, beta=beta, efron=efron)
    if pays(risk_data):
        moments_of = partial(InterpolatedMoments, risk_data.design.encoding, beta=beta, efron=efron)
        risk_data = [risk_data.whole]
    for episodes in risk_data:
        yield from moments_in_range(episodes, moments_of)


def evaluate(risk_data: Iterable[Episodes], ties: str, beta: np.ndarray) -> Evaluation:
    """The log partial likelihood at `beta`, with its derivatives."""
    if ties in JOINT:
        # As a list, the blocks are never interpolated.
        runs = (run.episodes for block in risk_data for run in moments([block], "breslow", beta))
        return Evaluation.total(part for run in runs for part in _parts(run, ties, beta))
    return Evaluation.total(block.evaluation() for block in moments(risk_data, ties, beta))


def shares_passes(risk_data: Iterable[Episodes], ties: str) -> bool:
    """Whether `slopes` is quicker than evaluating each point in full."""
    return ties not in JOINT and not pays(risk_data)


def slopes(
    risk_data: Iterable[Episodes], ties: str, betas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log likelihood and score at each row of `betas`, in two passes over the covariates.

    The log likelihood may be missing where risks differ too much for one scale.
    """
    if not shares_passes(risk_data, ties):
        each = [evaluate(risk_data, ties, beta) for beta in betas]
        return np.array([at.loglik for at in each]), np.array([at.score for at in each])
    loglik, score = np.zeros(len(betas)), np.zeros(betas.shape)
    for block in risk_data:
        by_member = betas @ block.x.T
        for k, linear in enumerate(by_member):
            held = Episodes(block.sets, linear[:, None], block.offset)
            there = RiskMoments(held, np.ones(1), ties == "efron")
            loglik[k] += there.loglik if there.in_range.all() else np.nan
            by_member[k] = there.surplus
        score += by_member @ block.x
    return loglik, score


def _parts(episodes: Episodes, ties: str, beta: np.ndarray) -> Iterator[Evaluation]:
    """The terms of the times with one event, on which all methods agree, and then the others."""
    sets, tied = episodes.sets, episodes.sets.deaths > 1
    alone = replace(sets, event=sets.event & ~tied[sets.last - 1])
    singles = RiskMoments(replace(episodes, sets=alone), beta, efron=False)
    yield singles.evaluation()
    if tied.any():
        sets, kept = sets.restrict(tied)
        yield JOINT[ties](sets, episodes.x.take(kept, axis=0), singles.log_risk[kept])
