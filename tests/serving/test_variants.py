"""A model of products, served as variants. Its oracle is a shop whose log names the products themselves."""

import random

import pyarrow as pa
import pyarrow.parquet
import pytest
from shops import START, client, ids, publish, shop_rows, table

import indicator

SIZES = ("l", "m", "s")
PRODUCT_ROWS = [*dict.fromkeys(shop_rows()), *(("fan", "a0", START + day, "purchase") for day in range(3))]
PRODUCTS = sorted({row[1] for row in PRODUCT_ROWS})
chance = random.Random(0)
# The items of group f have no variants.
ROWS = [
    (
        user,
        item if item[0] == "f" else f"{item}-{SIZES[time % 3] if user == 'fan' else chance.choice(SIZES)}",
        time,
        action,
    )
    for user, item, time, action in PRODUCT_ROWS
]
CATALOGUE = [
    {"item": f"{item}-{size}", "parent": item, "size": size, "grams": number}
    for item in PRODUCTS
    if item[0] != "f"
    for number, size in enumerate(SIZES)
] + [{"item": item} for item in ("b0", *(item for item in PRODUCTS if item[0] == "f"))]


def publish_variants(target):
    items = pa.Table.from_pylist(CATALOGUE)
    model = indicator.train(table(ROWS), items=items, group_by="parent")
    settings = indicator.Settings().with_options(shards=2)
    indicator.publish(model, target, histories=table(ROWS), items=items, config=settings)
    return client(target)


def as_products(hits):
    return [(hit.item.partition("-")[0], pytest.approx(hit.score, rel=1e-4)) for hit in hits]


@pytest.fixture(scope="module")
def shop(module_target):
    return publish_variants(module_target)


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("products")
    publish(folder, PRODUCT_ROWS)
    return client(folder)


@pytest.mark.parametrize("user", ["u0", "u1", "u5", "u8", "fan", "nobody"])
def test_lists_are_those_of_the_products_with_one_variant_each(shop, oracle, user):
    hits = shop.recommend(user, k=100)
    assert as_products(hits) == [(hit.item, hit.score) for hit in oracle.recommend(user, k=100)]
    assert all(hit.item.endswith("-l") for hit in hits if hit.item[0] != "f")
    assert as_products(shop.buy_again(user)) == [(hit.item, hit.score) for hit in oracle.buy_again(user)]


def test_requests_may_name_a_variant_or_its_product(shop):
    assert shop.similar("a0-s", explain=True) == shop.similar("a0", explain=True)
    assert shop.together(["a0-s", "a0-m", "b1"]) == shop.together(["a0", "b1-l"])
    assert shop.recommend(history=["a0-s"], exclude="a1-m") == shop.recommend(history=["a0"], exclude="a1")
    pinned = shop.similar("a0", k=100, pin={"a1-s": 1, "c0": 2, "a0-m": 3})
    assert (
        [hit.item for hit in pinned if hit.item[:2] in ("a0", "a1", "c0")]
        == ids(pinned)[:2]
        == ["a1-s", "c0-l"]
    )
    assert sorted(ids(shop.rank(["c0-s", "a1", "a1-m", "a1-s"], "fan"))[:3]) == ["a1", "a1-m", "a1-s"]
    assert '"a1"^=' in (boosted := shop.search_boost("fan")["indicator.items"]) and '"a1-s"^=' in boosted


def test_excluding_a_product_takes_its_variants_out_of_a_ranked_page(shop):
    assert ids(shop.rank(["a1-s", "unknown", "a2-s", "a1-m"], exclude=["a1", "other"])) == ["unknown", "a2-s"]


def test_rules_choose_among_a_products_variants(shop):
    products = [hit.item[:2] for hit in shop.similar("a0", k=5)]
    assert ids(shop.similar("a0", k=5, where={"size": "m"})) == [f"{item}-m" for item in products]
    assert ids(shop.similar("a0", k=5, boost={"size": {"s": 2}})) == [f"{item}-s" for item in products]
    assert [
        hit.item[-1] for hit in shop.similar("a0", k=3, max_per={"size": 1}, where={"grams": {"min": 0}})
    ] == list(SIZES)
    assert ids(shop.recommend(k=2, where={"size": "m"}, backfill="-grams")) == ["a0-m", "a1-m"]


def test_buy_again_has_the_variant_that_was_bought_last(shop):
    assert ids(shop.buy_again(history=["a0-l", "a0-s", "a0-m"])) == ["a0-m"]


def test_live_changes_to_variants_hold_at_once_and_in_batch(target, tmp_path):
    shop = publish_variants(target)
    first, second, *_ = (hit.item[:2] for hit in shop.recommend("fan"))
    shop.hide([f"{first}-l", second])
    assert ids(shop.recommend("fan"))[0] == f"{first}-m"
    assert second not in [hit.item[:2] for hit in shop.recommend("fan", k=100)]

    added = {f"{first}-xl": first, "a0-xl": "a0", "z0-xl": "z0", "z0-xxl": "z0", "f0-xl": "f0"}
    shop.update_items([{"item": item, "parent": parent, "size": "xl"} for item, parent in added.items()])
    shop.update_items([{"item": "z0", "size": "xl"}, {"item": "b0", "size": "xl"}])
    hits = shop.recommend("fan", where={"size": "xl"})
    assert (hits[0].item, hits[0].source) == (f"{first}-xl", "indicators")
    assert sorted(ids(hits)[1:]) == ["f0-xl", "z0-xl"]
    assert "f0" not in ids(shop.recommend(k=100))
    assert shop.similar("a0-xl") == shop.similar("a0")
    assert shop.update_items([*CATALOGUE, {"item": "z0"}], replace=True).withdrawn == len(added)

    indicator.batch(target, None, tmp_path / "out.parquet")
    rows = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    for user in "fan", "u1", "u2":
        assert [row["item"] for row in rows if row["user"] == user] == ids(shop.recommend(user))


def test_grouping_needs_a_catalogue_that_names_products(tmp_path):
    items = pa.Table.from_pylist(CATALOGUE)
    with pytest.raises(indicator.IndicatorError, match="needs a catalogue"):
        indicator.train(table(ROWS), group_by="parent")
    with pytest.raises(indicator.IndicatorError, match=r"No item names a product in 'family'.*'parent'"):
        indicator.train(table(ROWS), items=items, group_by="family")
    with pytest.raises(indicator.IndicatorError, match="needs a catalogue"):
        indicator.publish(indicator.train(table(ROWS), items=items, group_by="parent"), tmp_path / "shop")


def test_what_is_said_of_a_product_reaches_its_variants(target):
    shop = publish_variants(target)

    def of_b0(**rules):
        return [item for item in ids(shop.recommend(k=200, **rules)) if item.startswith("b0")]

    shop.update_item("b0", brand="acme", size="xl")
    assert of_b0(where={"brand": "acme"}) == ["b0-l"]
    assert of_b0(where_not={"brand": "acme"}) == of_b0(where={"size": "xl"}) == []
    shop.update_item("b0", published=0)
    assert of_b0() == []
    shop = publish_variants(target)
    assert of_b0() == []
    shop.update_item("b0", published=1)
    shop.update_items([row for row in CATALOGUE if row["item"] != "b0-l"], replace=True)
    shop.show("b0")
    assert of_b0() == ["b0-m"]

    shop.record("ann", "b0-s")
    shop.retract("ann", "b0")
    assert shop.history("ann") == {}


def test_a_variant_shows_and_is_capped_by_its_products_properties(target, tmp_path):
    shop = publish_variants(target)
    shop.update_items([{"item": item, "brand": item[0], "size": "any"} for item in PRODUCTS])
    options = {"k": 20, "max_per": {"brand": 1}, "properties": ["brand", "size"]}
    hits = shop.recommend("u0", **options)
    assert sorted(hit.properties["brand"] for hit in hits) == list("abcdef")
    assert hits[0].properties == {"brand": "a", "size": "l"}
    assert ids(shop.rank(["a1-s", "a2-s"], max_per={"brand": 1})) == ["a1-s"]
    assert shop.properties("a1-s") == {"a1-s": {"parent": "a1", "brand": "a", "size": "s", "grams": 2}}

    indicator.batch(target, None, tmp_path / "out.parquet", **options)
    rows = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert [row["brand"] for row in rows if row["user"] == "u0"] == [hit.item[0] for hit in hits]


def test_a_products_own_count_of_zero_takes_no_variant_off_sale(tmp_path):
    variants = [{"item": f"a{n}-S", "parent": f"a{n}", "stock": 4, "published": True} for n in (1, 2)]
    products = [{"item": f"a{n}", "parent": None, "stock": 0, "published": n == 1} for n in (1, 2)]
    items = pa.Table.from_pylist(variants + products)
    indicator.publish(
        indicator.train(table(shop_rows()), items=items, group_by="parent"), tmp_path, items=items
    )
    assert {"a1-S", "a2-S"} & set(ids(client(tmp_path).recommend(k=100))) == {"a1-S"}
