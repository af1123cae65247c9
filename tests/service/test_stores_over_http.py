"""The core of the client's tests of histories and the catalogue. Two services share one target."""

import pytest
from services import HttpShop, serving
from targets.test_catalogue import (  # noqa: F401
    test_a_hidden_item_is_gone_from_every_path_until_it_is_shown,
    test_a_value_of_another_kind_is_refused,
    test_an_updated_item_keeps_its_score_and_obeys_the_new_values,
    test_available_takes_a_date_a_boolean_or_a_count,
)
from targets.test_histories import (  # noqa: F401
    test_a_recorded_event_shapes_the_very_next_request,
    test_many_events_are_recorded_in_order_with_their_own_times_and_actions,
    test_only_past_the_bound_do_the_oldest_items_drop_out,
)


@pytest.fixture(scope="module")
def shop(module_target, shop):
    with serving(module_target) as service:
        yield HttpShop(service)


@pytest.fixture(scope="module")
def other_client(module_target, shop):
    with serving(module_target) as service:
        yield HttpShop(service)
