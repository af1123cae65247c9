"""Collections, aliases and configsets."""

import hashlib
import io
import zipfile
from pathlib import Path
from typing import Any, Literal

from indicator.errors import IndicatorError
from indicator.model.manifest import FORMAT
from indicator.targets.solr.fields import shard
from indicator.targets.solr.http import SLOW_WORK_TIMEOUT, Solr
from indicator.targets.solr.session import OVERLOADED, TURNED_AWAY

OLDEST_SOLR = (9, 9)
CONFIGSET_PREFIX = "indicator-"
LOOK_TIMEOUT = 20.0

Configset = Literal["items", "store"]


class Admin:
    def __init__(self, solr: Solr) -> None:
        self._solr = solr

    def check_server(self) -> None:
        system = self._look("info/system")
        version = system.get("lucene", {}).get("solr-spec-version", "0.0")
        needed = "indicator needs SolrCloud 9.9 or later"
        if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_SOLR:
            raise IndicatorError(f"Solr at {self._solr.url} is version {version}; {needed}.")
        if system.get("mode") != "solrcloud":
            raise IndicatorError(
                f"Solr at {self._solr.url} runs standalone; {needed}. "
                "Start it with -c, or use: indicator solr start"
            )

    def aliases(self) -> dict[str, str]:
        aliases: dict[str, str] = self._look("collections", action="LISTALIASES").get("aliases", {})
        return aliases

    def collections(self) -> dict[str, bool]:
        """Every collection, and whether this product made it."""
        states = self._look("collections", action="CLUSTERSTATUS")["cluster"]["collections"]
        return {
            name: state.get("configName", "").startswith(CONFIGSET_PREFIX) for name, state in states.items()
        }

    def create(self, name: str, configset: Configset, shards: int, replicas: int) -> None:
        """In an items collection, each document names its own shard."""
        shape: dict[str, Any] = {"numShards": shards}
        if configset == "items":
            names = ",".join(map(shard, range(shards)))
            shape = {"router.name": "implicit", "router.field": "shard", "shards": names}
        shape |= {"collection.configName": self._upload(configset), "replicationFactor": replicas}
        self._change("CREATE", name=name, waitForFinalState="true", **shape)

    def delete(self, name: str) -> None:
        self._change("DELETE", name=name)

    def point(self, alias: str, collection: str) -> None:
        self._change("CREATEALIAS", name=alias, collections=collection)

    def delete_alias(self, alias: str) -> None:
        self._change("DELETEALIAS", name=alias)

    def _upload(self, configset: Configset) -> str:
        """A configset is named after its content, so none that is in use is ever replaced."""
        files = {path.name: path.read_bytes() for path in sorted((_configsets() / configset).glob("*.xml"))}
        digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:8]
        name = f"{CONFIGSET_PREFIX}{configset}-{FORMAT}-{digest}"
        if name not in self._look("configs", action="LIST")["configSets"]:
            archive = io.BytesIO()
            with zipfile.ZipFile(archive, "w") as packed:
                for file, content in files.items():
                    packed.writestr(file, content)
            parameters = {"action": "UPLOAD", "name": name, "overwrite": "true"}
            self._solr.write(
                "admin/configs",
                parameters,
                archive.getvalue(),
                timeout=SLOW_WORK_TIMEOUT,
                retry_on=OVERLOADED,
            )
        return name

    def _look(self, path: str, **parameters: str) -> Any:
        return self._solr.write(f"admin/{path}", parameters, timeout=LOOK_TIMEOUT, retry_on=OVERLOADED)

    def _change(self, action: str, **parameters: Any) -> None:
        """A collection cannot be created or deleted twice, so only the alias is set again after a 502."""
        retry_on = OVERLOADED if action == "CREATEALIAS" else TURNED_AWAY
        parameters["action"] = action
        self._solr.write("admin/collections", parameters, timeout=SLOW_WORK_TIMEOUT, retry_on=retry_on)


def _configsets() -> Path:
    """The wheel carries the repository's solr-config folder inside this package."""
    in_wheel = Path(__file__).with_name("configsets")
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[3] / "solr-config"
