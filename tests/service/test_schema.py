"""Schemathesis makes requests from /openapi.json, both valid and not."""

import pyarrow as pa
from services import KEYS, WRITE_KEY, serving
from shops import command, publish, shop_rows

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_request_gets_a_500_or_an_answer_that_breaks_the_schema(tmp_path):
    publish(tmp_path / "shop", shop_rows(), pa.table({"item": ["a0"], "title": ["Mug"], "price": [9.5]}))
    with serving(tmp_path / "shop", keys=KEYS) as service:
        options = ["--checks", CHECKS, "--seed", 0, "--max-examples", 25, "--phases", "coverage,fuzzing"]
        options += ["--header", f"Authorization: Bearer {WRITE_KEY}", "--suppress-health-check", "all"]
        options += ["--generation-database", "none", "--request-timeout", 120]
        result = command("run", f"{service.url}/openapi.json", *options, program="schemathesis", cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr + service.log()
        for path in service.http.get("/openapi.json").json()["paths"].keys() - {"/health"}:
            assert service.metric("indicator_requests_total", call=path.removeprefix("/v1/"), status="200")
