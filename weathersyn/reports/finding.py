"""The results in a few sentences, which claim no more than the intervals allow."""

from weathersyn.reports.tables import Json

_WHERE = {"real": "In real weather", "synthetic": "In synthetic weather"}


def finding(results: Json) -> list[str]:
    """The first sentence can stand alone."""
    models, clear = results["models"], results["clear"]
    pools = [pool for pool in _WHERE if pool in next(iter(models.values()))["means"]]
    sentences = [_ranking(results, _WHERE[pool], "means", pool) for pool in pools]
    if clear:
        where = f"In the baseline, {clear}" if results["conditions"][clear]["real"] else "In clear weather"
        sentences.append(_ranking(results, where, "conditions", clear))
    for name in () if sentences else results["conditions"]:  # of an unbuilt dataset whose weather is not known
        sentences.append(_ranking(results, f"On {name} images", "conditions", name))
    if clear and "synthetic" in pools:
        leader = max(models, key=lambda name: models[name]["means"]["synthetic"]["map50"])
        drops = {name: own["drop"] for name, own in models[leader]["conditions"].items() if "drop" in own}
        worst = max(drops, key=lambda name: drops[name]["map50"])
        if drops[worst]["map50_within_noise"] or drops[worst]["map50"] <= 0:
            sentences.append(f"The largest drop of {leader} from clear, in {worst}, is not beyond noise.")
        else:
            sentences.append(f"{leader} loses most in {worst}: {_points(drops[worst])}.")
    return sentences


def _ranking(results: Json, where: str, part: str, key: str) -> str:
    scores = {name: model[part][key] for name, model in results["models"].items()}
    best, *others = sorted(scores, key=lambda name: -scores[name]["map50"])
    score = f"{100 * scores[best]['map50']:.1f} mAP50"
    named = f"{best}, which was trained on such weather," if scores[best].get("trained_on") else best
    if not others:
        return f"{where}, {named} scores {score} ({_interval(scores[best])})."
    gaps = {}
    for pair in results["comparisons"]:
        if best in (pair["first"], pair["second"]):
            gaps[pair["second" if pair["first"] == best else "first"]] = pair[part][key], pair["first"] == best
    if tied := [name for name in others if gaps[name][0]["map50_within_noise"]]:
        return f"{where}, {named} scores highest ({score}), but its lead over {', '.join(tied)} is within noise."
    gap, is_first = gaps[others[0]]
    return f"{where}, {named} is best with {score}, ahead of {others[0]} by {_points(gap, 1 if is_first else -1)}."


def _points(difference: Json, sign: int = 1) -> str:
    return f"{sign * 100 * difference['map50']:.1f} points ({_interval(difference, sign)})"


def _interval(scores: Json, sign: int = 1) -> str:
    low, high = sorted(sign * 100 * end for end in scores["map50_ci"] or [scores["map50"]] * 2)
    return f"95% interval {low:.1f} to {high:.1f}"
