"""Real Solr set up in other ways. Run these with `pytest -m drill`."""

import base64
import hashlib
import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pytest
import trustme
from shops import client, publish, shop_rows, table

import indicator
from indicator.targets.solr import local
from indicator.targets.solr.http import Solr
from indicator.targets.target import open_target

pytestmark = pytest.mark.drill


def test_two_nodes_give_one_nodes_results_and_go_on_when_the_other_stops(tmp_path, solr_target, solr_version):
    def answers(target):
        shop = client(target)
        return [shop.recommend(f"u{n}", k=70) for n in range(30)]

    events = table(shop_rows())
    model = indicator.train(events)
    indicator.publish(model, solr_target, histories=events)
    with ExitStack() as running:
        first = local.free_port()
        target = f"{local.start(first, tmp_path / 'one', version=solr_version)}/shop"
        running.callback(local.stop, first, tmp_path / "one")
        second = local.free_port()
        with ExitStack() as other:
            local.start(
                second, tmp_path / "two", version=solr_version, arguments=["-z", f"127.0.0.1:{first + 1000}"]
            )
            other.callback(local.stop, second, tmp_path / "two")
            shape = indicator.Settings(solr={"shards": 2, "replicas": 2})
            indicator.publish(model, target, histories=events, config=shape)
            for shop in client(target), client(solr_target):
                shop.record("u0", "f0")
                shop.hide("a1")
            assert answers(target) == answers(solr_target)
        assert answers(target) == answers(solr_target)
        client(target).record("u1", "e0")
        assert client(target).history("u1")["purchase"][-1] == "e0"


def test_the_shipped_permissions_over_tls(tmp_path, monkeypatch, solr_version):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "key.pem")
    export = ["openssl", "pkcs12", "-export", "-in", "key.pem", "-out", "keys.p12", "-passout", "pass:secret"]
    trust = [local.java_home(solr_version) / "bin" / "keytool", "-importcert", "-noprompt", "-file", "ca.pem"]
    for words in export, [*trust, "-keystore", "trust.p12", "-storepass", "secret"]:
        subprocess.run(words, cwd=tmp_path, check=True)
    environment = {"SOLR_SSL_ENABLED": "true"}
    for store, file in ("KEY", "keys.p12"), ("TRUST", "trust.p12"):
        environment |= {
            f"SOLR_SSL_{store}_STORE": str(tmp_path / file),
            f"SOLR_SSL_{store}_STORE_PASSWORD": "secret",
        }
    environment["SOLR_SECURITY_MANAGER_ENABLED"] = "false"
    monkeypatch.setenv("INDICATOR_SOLR_CA_FILE", str(tmp_path / "ca.pem"))

    port = local.free_port()
    url = local.start(port, tmp_path / "home", version=solr_version, environment=environment)
    try:
        digest = hashlib.sha256(hashlib.sha256(b"salt" + b"s3cret").digest()).digest()
        security = json.loads((Path(__file__).parents[2] / "solr-config" / "security.json").read_text())
        accounts = security["authentication"]["credentials"]
        for account in "client", "publisher":
            accounts[account] = f"{base64.b64encode(digest).decode()} {base64.b64encode(b'salt').decode()}"
        (tmp_path / "security.json").write_text(json.dumps(security))
        upload = [
            "zk",
            "cp",
            f"file:{tmp_path / 'security.json'}",
            "zk:/security.json",
            "-z",
            f"127.0.0.1:{port + 1000}",
        ]
        local.run_script(tmp_path / "home", upload)
        with pytest.raises(indicator.IndicatorError, match="denied access"):
            for _ in range(1_000):
                Solr(url, 5).read("admin/collections", {"action": "LIST"})

        target = f"{url}/shop"
        monkeypatch.setenv("INDICATOR_SOLR_PASSWORD", "s3cret")
        monkeypatch.setenv("INDICATOR_SOLR_USER", "publisher")
        for _ in range(2):
            publish(target, shop_rows(), pa.table({"item": ["a0"], "price": [1]}))
        indicator.rollback(target)

        monkeypatch.setenv("INDICATOR_SOLR_USER", "client")
        shop = client(target)
        shop.record("new", "c0")
        shop.merge("new", into="customer")
        shop.hide("c1")
        shop.update_items([{"item": "c2", "price": 2}])
        shop.forget("u0")
        assert shop.recommend("customer")[0].item.startswith("c")
        assert shop.history("u0") == {}
        indicator.backup(target, tmp_path / "shop.zip")
        with pytest.raises(indicator.IndicatorError, match="denied access to /admin/"):
            publish(target, shop_rows())
        with pytest.raises(indicator.IndicatorError, match="denied access to /admin/collections"):
            open_target(target).destroy()

        monkeypatch.setenv("INDICATOR_SOLR_USER", "publisher")
        indicator.restore(tmp_path / "shop.zip", f"{url}/copy")
        assert client(f"{url}/copy").recommend("customer") == shop.recommend("customer")
    finally:
        local.stop(port, tmp_path / "home")
