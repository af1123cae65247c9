import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from shops import START, table

import indicator
from indicator.evaluation.splits import split_of
from indicator.settings import EvaluationSettings

events = st.tuples(
    st.sampled_from("uvwx"), st.sampled_from("abcdefgh"), st.integers(START, START + 12), st.integers(1, 5)
)
logs = st.lists(events, min_size=20, max_size=60)


def split(rows, kind, share=0.3):
    times = sorted(row[2] for row in rows)
    assume(times[0] < times[len(times) // 2])
    return split_of(
        indicator.read_events(table(rows, ("user", "item", "time", "value"))), kind, share, "purchase"
    )


def items_by_query(timelines, log):
    bounds = zip(timelines.offsets, timelines.offsets[1:], strict=False)
    return [set(log.items.take(timelines.values[start:stop]).to_pylist()) for start, stop in bounds]


@given(logs, st.sampled_from(["holdout", "replay"]))
def test_each_query_knows_only_the_past_and_wants_only_new_items(rows, protocol):
    cut = sorted(row[2] for row in rows)[int(len(rows) * 0.7)]
    wanted = []
    for user in {row[0] for row in rows}:
        own = [(item, time) for owner, item, time, _ in rows if owner == user]
        spans = (
            [(cut, 2 * START)] if protocol == "holdout" else {(time, time) for _, time in own if time >= cut}
        )
        for first, last in spans:
            known = {item for item, time in own if time < first}
            if new := {item for item, time in own if first <= time <= last} - known:
                wanted.append((user, sorted(known), sorted(new)))

    parts = split(rows, "time")
    cases = parts.cases("purchase", protocol, EvaluationSettings(moments=99), repeats=False)
    users = parts.events.users.take(cases.user).to_pylist()
    known, new = (
        map(sorted, items_by_query(part, parts.events))
        for part in (cases.histories.items_of(["purchase"]), cases.relevant)
    )
    assert sorted(zip(users, known, new, strict=True)) == sorted(wanted)


@given(logs, st.sampled_from(["time", "latest", "value"]))
def test_a_basket_is_never_split(rows, kind):
    sides = {(row[0], row[2], held) for row, held in zip(rows, split(rows, kind).held, strict=True)}
    assert len(sides) == len({(row[0], row[2]) for row in rows})


@pytest.mark.parametrize(("kind", "held"), [("latest", "d"), ("value", "b")])
def test_a_users_latest_or_highest_valued_items_are_held_out(kind, held):
    rows = [
        ("u", item, START + n, value)
        for n, (item, value) in enumerate(zip("abcd", (1, 5, 2, 3), strict=True))
    ]
    rows.append(("only one basket", "z", START, 9))
    parts = split_of(
        indicator.read_events(table(rows, ("user", "item", "time", "value"))), kind, 0.25, "purchase"
    )
    assert [row[1] for row, is_held in zip(rows, parts.held, strict=True) if is_held] == [held]
