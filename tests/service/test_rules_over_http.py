"""The core of the client's tests of rules, with the service in the client's place."""

import pytest
from services import HttpShop, serving
from serving.test_rules import shop as published  # noqa: F401
from serving.test_rules import (  # noqa: F401
    test_a_bad_rule_is_refused_with_its_cause,
    test_a_boost_multiplies_the_score,
    test_a_cap_per_value_keeps_the_best_of_each,
    test_backfill_can_be_trending_or_ordered_by_a_property,
    test_hits_carry_the_chosen_properties,
    test_rules_only_take_items_out_of_the_full_list,
    test_the_full_list_has_unsold_items_and_none_that_is_expired_or_not_yet_available,
)


@pytest.fixture(scope="module")
def shop(module_target, published):  # noqa: F811
    with serving(module_target) as service:
        yield HttpShop(service)
