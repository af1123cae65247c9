"""A seeded run of everything that changes a target, beside a naive model of what it should then hold."""

import random
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count

import pytest
from shops import DAY, START, client, ids, shop_rows, table

import indicator
from conftest import new_target
from indicator.settings import Settings
from indicator.targets.histories.everyone import stored_histories
from indicator.targets.target import open_target
from indicator.workflows.train import read_locally, train_and_publish

USERS = [f"p{number}" for number in range(7)]
ITEMS = ["a0", "a1", "a2", "b0", "b1", "c0"]
ACTIONS = ["purchase", "view"]
CROWD = shop_rows(users=120, actions=ACTIONS)
SETTINGS = Settings().with_options(ranker=False)


@dataclass
class Naive:
    """Events are (user, item, time, action). Every logged one is older than any call."""

    logs: list = field(default_factory=list)
    """Of the previous generation, if there is one, and of the serving one."""
    recorded: list = field(default_factory=list)
    into: dict = field(default_factory=dict)
    forgotten: set = field(default_factory=set)
    retracted: set = field(default_factory=set)
    hidden: set = field(default_factory=set)

    def customer(self, user):
        return self.customer(self.into[user]) if user in self.into else user

    def events(self, customer):
        """The logged and recorded events, each once."""
        gone = {item for user, item in self.retracted if self.customer(user) == customer}
        logged = [row for row in self.logs[-1] if row[0] not in self.forgotten and row[1] not in gone]
        return {row[1:] for row in logged + self.recorded if self.customer(row[0]) == customer}

    def forget(self, user):
        group = {other for other in USERS if self.customer(other) == self.customer(user)}
        self.forgotten |= group
        self.recorded = [row for row in self.recorded if row[0] not in group]
        self.retracted = {pair for pair in self.retracted if pair[0] not in group}
        self.into = {visitor: into for visitor, into in self.into.items() if visitor not in group}
        return group


class Machine:
    def __init__(self, target, seed, backup):
        self.target, self.chance, self.backup_file = target, random.Random(seed), backup
        self.naive, self.saved, self.log = Naive(), None, []
        self.clock = count(START + 200 * DAY + 1, 3_600)
        self.publish()
        self.shop = client(target)

    def event(self):
        pick = self.chance.choice
        return pick(USERS), pick(ITEMS), next(self.clock), pick(ACTIONS)

    def record(self):
        events = [self.event() for _ in range(self.chance.randint(1, 4))]
        for _ in range(self.chance.randint(1, 2)):
            self.shop.record([(user, item, action, time) for user, item, time, action in events])
        # An event that is dated before its user's erasure is not stored.
        self.naive.recorded += [row for row in events if row[0] not in self.naive.forgotten]

    def record_now(self):
        user, item, _, action = self.event()
        order = f"order {next(self.clock)}"
        self.shop.record(user, item, action, order=order)
        self.naive.recorded.append((user, item, order, action))

    def merge(self):
        visitor, into = self.chance.sample(USERS, 2)
        if self.naive.customer(visitor) == self.naive.customer(into):
            self.shop.merge(visitor, into=into)
        elif visitor in self.naive.into:
            with pytest.raises(indicator.IndicatorError, match="another customer"):
                self.shop.merge(visitor, into=into)
        else:
            self.shop.merge(visitor, into=into)
            self.naive.into[visitor] = into

    def retract(self):
        user, item, *_ = self.event()
        self.shop.retract(user, item)
        naive = self.naive
        naive.retracted.add((user, item))
        gone = naive.customer(user), item
        naive.recorded = [row for row in naive.recorded if (naive.customer(row[0]), row[1]) != gone]

    def forget(self):
        user = self.chance.choice(USERS)
        self.shop.forget(user)
        group = self.naive.forget(user)
        # An erasure also holds when an earlier backup is restored.
        for member in group if self.saved else ():
            self.saved.forget(member)

    def hide(self):
        item = self.chance.choice(ITEMS)
        (self.shop.show if item in self.naive.hidden else self.shop.hide)(item)
        self.naive.hidden ^= {item}

    def publish(self):
        """The shop's log grows by events of its own, and by some that were recorded too."""
        dated = [row for row in self.naive.recorded if isinstance(row[2], int) and row not in self.log]
        self.log = [*self.log, *dated[::2], *(self.event() for _ in range(10))]
        self.naive.logs = [*self.naive.logs[-1:], self.log]
        events = [table(CROWD + self.log)]
        generation = train_and_publish(
            read_locally, events, self.target, SETTINGS, histories=None, items=None, force=False
        )
        customers = {self.naive.customer(user) for user in USERS}
        theirs = sum(len(self.naive.events(customer)) for customer in customers)
        assert generation.manifest.summary.events == len(CROWD) + theirs

    def rollback(self):
        if len(self.naive.logs) == 2:
            indicator.rollback(self.target)
            self.naive.logs.pop()

    def backup(self):
        indicator.backup(self.target, self.backup_file)
        self.saved = deepcopy(self.naive)

    def restore(self):
        if self.saved:
            indicator.restore(self.backup_file, self.target, force=True)
            self.naive = deepcopy(self.saved)

    def check(self):
        opened, naive = open_target(self.target, timeout=30), self.naive
        stored = dict(stored_histories(opened, opened.index().generation))
        for user in USERS:
            events = naive.events(naive.customer(user))
            history = self.shop.history(user)
            served = {(item, action) for action, items in history.items() for item in items}
            assert served == {(item, action) for item, _, action in events}, user
            counts = {
                (item, action): len(times)
                for action, items in stored.get(user, {}).items()
                for item, times in items.items()
            }
            wanted = Counter((item, action) for item, _, action in events)
            assert counts == ({} if user in naive.into else wanted), user

        exported = indicator.recorded(self.target).select(["user", "item", "action"]).to_pylist()
        wanted = [(naive.customer(user), item, action) for user, item, _, action in naive.recorded]
        assert sorted(tuple(row.values()) for row in exported) == sorted(wanted)
        assert set(ITEMS) - set(ids(self.shop.recommend(k=100))) == naive.hidden


OFTEN = ["record"] * 4 + ["record_now"] * 3 + ["merge"] * 3 + ["retract"] * 2 + ["forget", "hide"]
ORDERS = [
    ["publish", "backup", "publish", "restore", "rollback", "publish"],
    ["backup", "publish", "rollback", "publish", "restore", "publish"],
    ["publish", "publish", "rollback", "backup", "restore", "publish"],
]
"""Of the slow steps, so that each run has every one of them."""


@pytest.mark.parametrize(("kind", "seed"), [*(("folder", seed) for seed in range(4)), ("solr", 6)])
def test_a_target_agrees_with_a_naive_model_after_every_step(kind, seed, request, tmp_path):
    with new_target(kind, request) as target:
        machine = Machine(target, seed, tmp_path / "backup")
        for seldom in machine.chance.choice(ORDERS):
            for step in *machine.chance.sample(OFTEN, 7), seldom:
                print(step)
                getattr(machine, step)()
                machine.check()
