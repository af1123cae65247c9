import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import urllib3
from shops import client, ids, publish, shop_rows

import indicator
from indicator.targets.solr.admin import Admin
from indicator.targets.solr.http import Solr
from indicator.targets.target import open_target


def test_solr_and_the_folder_give_a_thousand_real_users_the_same_top_10(shared_data, solr_target, tmp_path):
    events = indicator.read_events(shared_data / "online-retail.parquet")
    model = indicator.train(events)
    for target in solr_target, tmp_path:
        indicator.publish(model, target, histories=events)
    served, embedded = client(solr_target), client(tmp_path)
    same = 0
    for user in np.random.default_rng(0).choice(events.users.to_pylist(), 1_000, replace=False):
        one, other = served.recommend(user), embedded.recommend(user)
        assert [hit.score for hit in one] == pytest.approx([hit.score for hit in other], rel=1e-6)
        same += ids(one) == ids(other)
    print(same, "of 1,000 lists are the same")
    assert same >= 990


def test_several_shards_give_the_folders_lists(solr_target, tmp_path):
    rows = shop_rows()
    model = publish(tmp_path, rows)
    indicator.publish(model, solr_target, config=indicator.Settings(solr={"shards": 3}))
    for shop in client(solr_target), client(tmp_path):
        shop.hide("a3")
        shop.update_item("unsold", create=True, price=1)
    for history in ["a0"], ["b1", "c2"], []:
        assert ids(client(solr_target).recommend(history=history, k=70)) == ids(
            client(tmp_path).recommend(history=history, k=70)
        )


def searches_by_shard(solr, target):
    """Solr's own count of searches on each shard. Passing a request on, which any core may do, is not one."""
    collection = re.escape(target.rpartition("/")[2]) + r"__\d+T\d+"
    text = urllib3.request("GET", f"{solr}/admin/metrics?wt=prometheus", timeout=60).data.decode()
    in_solr_9 = r'solr_metrics_core_requests_total.*handler="/select\[shard\]".*type="requests"'
    in_solr_10 = r'solr_core_requests_total.*handler="/select".*internal="true"'
    counts = Counter()
    for line in text.splitlines():
        if re.match(f"{in_solr_9}|{in_solr_10}", line) and re.search(f'collection="{collection}"', line):
            counts[int(re.search(r'shard="shard(\d+)"', line)[1]) - 1] += float(line.rpartition(" ")[2])
    return counts


@pytest.mark.parametrize("probe", [1, 2])
def test_a_probe_asks_no_other_shard(solr, solr_target, probe):
    model = publish(solr_target, shop_rows(users=900), clusters=6, indicators=9)
    history = ["a0", "d0"][:probe]
    homes = {model.cluster[model.items.index(item)] for item in history}
    shop = client(solr_target)
    shop.recommend(history=history, k=5)

    before = searches_by_shard(solr, solr_target)
    for _ in range(20):
        hits = shop.recommend(history=history, k=5, probe=probe)
    after = searches_by_shard(solr, solr_target)
    assert {model.cluster[model.items.index(hit.item)] for hit in hits} <= homes
    assert len(after) == 6
    assert {shard for shard in after if after[shard] > before[shard]} == homes


@pytest.mark.parametrize("suffix", ["", "__live", "__catalogue"])
def test_a_collection_that_indicator_did_not_create_is_left_alone(solr, solr_target, suffix):
    server, name = Solr(solr, 60), solr_target.rpartition("/")[2] + suffix
    server.write("admin/collections", {"action": "CREATE", "name": name, "numShards": 1})
    try:
        with pytest.raises(indicator.IndicatorError, match=f"'{name}' that indicator did not create"):
            publish(solr_target, shop_rows(), force=True)
        open_target(solr_target, timeout=30).destroy()
        assert name in Admin(server).collections()
    finally:
        Admin(server).delete(name)


def test_a_process_that_only_queries_solr_imports_nothing_heavy(solr_target):
    publish(solr_target, shop_rows())
    program = f"""
import sys
from indicator.cli.main import app
app(["recommend", {solr_target!r}, "--user", "u0"], standalone_mode=False)
print(sorted({{"numba", "scipy", "pyarrow", "pandas", "pyspark", "matplotlib"}} & sys.modules.keys()))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "indicators" in result.stdout
    assert result.stdout.splitlines()[-1] == "[]"
