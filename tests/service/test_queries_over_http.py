"""The core of the client's tests of queries, with the service in the client's place."""

import pytest
from services import HttpShop, serving
from serving.test_queries import (  # noqa: F401
    model,
    test_a_passed_history_follows_the_stored_one,
    test_a_passed_history_is_ordered_by_position,
    test_a_short_list_is_a_prefix_and_pages_add_up,
    test_a_short_list_is_filled_with_popular_items_marked_as_backfill,
    test_a_stored_users_scores_are_the_weighted_sum,
    test_awkward_ids_stay_distinct_and_come_back_exactly,
    test_exclude_seen_may_name_actions,
    test_five_thousand_items_in_a_history_a_cart_or_an_exclusion_list,
    test_reasons_give_each_history_items_share,
    test_recent_1_keeps_the_latest_item_of_each_action,
)


@pytest.fixture(scope="module")
def shop(module_target, model):  # noqa: F811
    with serving(module_target) as service:
        yield HttpShop(service)
