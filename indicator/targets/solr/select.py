"""One query's search, as Solr parameters.

`q` is always a list of optional Lucene clauses, to which a later step can add its own.
"""

import time
from collections.abc import Collection, Sequence
from itertools import batched
from typing import Any

from indicator.serving.rules import MAX_TOTAL_BOOST, Order, Rules, unavailable
from indicator.targets.solr import fields

Parameters = dict[str, Any]

TERMS_PER_QUERY = 800
"""Solr allows 1,024 clauses in a query."""
MOST_OVERFETCHED = 50
"""Up to this many excluded items, fetching more hits costs less than a filter."""
WANTED_SCORE = 1e30
"""Above any sum, so that the items asked for by name come first."""


def by_sum(terms: Sequence[str], weights: Sequence[float], rules: Rules) -> Parameters:
    """Parameters under which a matched item scores the sum of its terms, times its boosts."""
    # Fixed point, because the parser does not read an exponent.
    clauses = [f"{term}^{weight:.14f}" for term, weight in zip(terms, weights, strict=True)]
    parameters = {}
    if len(clauses) <= TERMS_PER_QUERY:
        history = " ".join(clauses)
    else:
        parts = batched(clauses, TERMS_PER_QUERY)
        parameters = {f"part{number}": " ".join(part) for number, part in enumerate(parts)}
        # Without def(), frange passes over an item that one of the parts does not match.
        totals = (f"def(query(${name}),0)" for name in parameters)
        parameters["total"] = f"sum({','.join(totals)})"
        history = "({!func v=$total} +filter({!frange l=0 incl=false cache=false v=$total}))"
    if not rules.boosts:
        return parameters | {"q": history}
    return parameters | _boosts(rules) | {"q": "({!boost b=$boost v=$unboosted})", "unboosted": history}


def led_by(parameters: Parameters, items: Collection[str], key: str, *, best_sellers: bool) -> Parameters:
    """The same search, with these items and the best-sellers first, whether or not it matches them."""
    leading = [fields.BEST_SELLER] if best_sellers else []
    if items:
        leading.append("({!query v=$leading})")
        parameters = parameters | {"leading": fields.any_of(items, key)}
    clauses = (f"{clause}^={WANTED_SCORE:.0f}" for clause in leading)
    return parameters | {"q": " ".join((parameters["q"], *clauses))}


def by_order(order: Order, rules: Rules, key: str) -> Parameters:
    boosted = bool(rules.boosts)
    if order.is_property:
        sort = f"{fields.number_field(order.by)} {'desc' if order.descending else 'asc'}"
        sort = f"product($boost,1) desc,{sort}" if boosted else sort
    else:
        sort = f"product({order.by},$boost) desc" if boosted else f"{order.by} desc"
    return _boosts(rules) | {"q": "*:*", "sort": f"{sort},{key} asc"}


def offered(items: Collection[str], rules: Rules, key: str) -> Parameters:
    """Those of the items that the rules allow, each with its boost."""
    returned = "id,product,generation" + ",boost:product($boost,1)" * bool(rules.boosts)
    parameters = _boosts(rules) | {
        "q": "({!query v=$items})",
        "items": fields.any_of(items, key),
        "fl": returned,
    }
    return filtered(parameters, rules, (), len(items), key)


def filtered(
    parameters: Parameters, rules: Rules, excluded: Collection[str], count: int, key: str
) -> Parameters:
    """The search within the rules. It gives `count` hits once the caller has dropped the excluded ones.

    `key` is the field that names an item: "id", or "product" to get each product's best variant.
    """
    filters = [
        *map(fields.clause, rules.required),
        *(f"-{fields.clause(condition)}" for condition in rules.forbidden),
    ]
    if key != "id":
        best = "product($boost,1) desc,id asc" if rules.boosts else "id asc"
        filters.append(f"{{!collapse field={key} sort='{best}'}}")
    # Under an `fq`, Lucene cannot add up whole posting lists at a time, which is a fifth faster.
    text = f"{parameters['q']} -filter({' '.join(map(fields.clause, unavailable(int(time.time()))))})"
    parameters = parameters | {"q": text, "fq": filters, "rows": count + len(excluded)}
    if len(excluded) > MOST_OVERFETCHED:
        text += " -({!query v=$excluded})"
        parameters |= {"q": text, "excluded": fields.any_of(excluded, key), "rows": count}
    return parameters


def _boosts(rules: Rules) -> dict[str, str]:
    parameters, factors = {}, []
    for number, (condition, factor) in enumerate(rules.boosts):
        # As a filter, a long list of values counts as one clause.
        parameters[f"boosted{number}"] = f"+filter({fields.clause(condition)})"
        factors.append(f"if(exists(query($boosted{number})),{factor:.14f},1)")
    held = f"max(min(product({','.join(factors)}),{MAX_TOTAL_BOOST:.1f}),{1 / MAX_TOTAL_BOOST:.14f})"
    return parameters | {"boost": held} if factors else {}
