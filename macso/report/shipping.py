"""Words a `Shipping` record, for the findings, the model card, `macso export` and `macso fit`.

The sentences are not escaped.
"""

from macso.evaluation.calibrators import RAW, SCALED, calibrator_named
from macso.summary.shipping import Shipping
from macso.system.phrases import listed

LEARNT_NOTHING = "This model has learnt nothing: it is no better than a constant guess."


def name_of(shipping: Shipping) -> str:
    """Return the method with its calibrator, such as "Cross-entropy with temperature scaling"."""
    if shipping.calibrator == RAW:
        return f"{shipping.title} without a calibrator"
    if shipping.calibrator == SCALED:
        return f"{shipping.title} with temperature scaling"
    return f"{shipping.title} with the {calibrator_named(shipping.calibrator).title} calibrator"


def simpler_wins(shipping: Shipping) -> str:
    """Return a sentence on the best reference if it beats the shipped model, or else ""."""
    winners = [rival for rival in shipping.rivals if rival.wins]
    if not winners:
        return ""
    best = min(winners, key=lambda rival: rival.nll)
    return (
        f"A simpler model is better: the test NLL of {best.title.lower()} is {best.nll:.4f}, "
        f"against {shipping.nll:.4f} for the network (95% interval of the gap: {best.low:.4f} to "
        f"{best.high:.4f})."
    )


def against_references(shipping: Shipping) -> list[str]:
    """Return sentences on the references that the shipped model beats, and on those it may not."""
    groups = {
        "It beats": [rival for rival in shipping.rivals if rival.loses],
        "The test rows cannot tell it from": [
            rival for rival in shipping.rivals if not (rival.wins or rival.loses)
        ],
        "It loses to": [rival for rival in shipping.rivals if rival.wins],
    }
    over_seeds = f", as the mean of {shipping.seeds} seeds" if shipping.seeds > 1 else ""
    sentences = [f"Its test NLL (log loss, lower is better) is {shipping.nll:.4f}{over_seeds}."]
    for start, rivals in groups.items():
        if rivals:
            named = (f"{rival.title.lower()} ({rival.nll:.4f})" for rival in rivals)
            sentences.append(f"{start} {listed(named)}.")
    return sentences
