"""Install, start and stop a SolrCloud node on this machine, for trying things out and for tests."""

import asyncio
import logging
import os
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import filelock
import platformdirs

from indicator.errors import IndicatorError, UnavailableError

log = logging.getLogger(__name__)

DEFAULT_PORT = 8983
DEFAULT_VERSION = "9.10.1"
START_SECONDS = 180


def start(
    port: int = DEFAULT_PORT,
    home: Path | None = None,
    *,
    version: str = DEFAULT_VERSION,
    arguments: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
) -> str:
    """Start Solr on loopback, unless this home's already runs. Return its URL once it answers.

    `arguments` and `environment` go to Solr's own start script.
    """
    from indicator.targets.solr.http import Solr

    home = _home(port, home)
    environment = environment or {}
    url = f"{'https' if environment.get('SOLR_SSL_ENABLED') else 'http'}://localhost:{port}/solr"
    if not _listens(port):
        prefix = _install(version)
        (home / "data").mkdir(parents=True, exist_ok=True)
        _pid_file(port, home).unlink(missing_ok=True)  # left by a Solr that was killed
        (home / "installation").write_text(str(prefix), encoding="utf-8")
        log.info("Starting Solr %s; its data and logs are in %s", version, home)
        options = ["--solr-home", str(home / "data"), "--force", *arguments]
        run_script(
            home,
            ["start", "-p", str(port), *options, *(["-c"] if version.startswith("9.") else [])],
            environment,
        )
    elif not _pid_file(port, home).exists():
        raise IndicatorError(f"Another program listens on port {port}. Choose another with --port.")
    solr = Solr(url, timeout=5)
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(UnavailableError):
            solr.write("admin/info/health", {"requireHealthyCores": "true"})
            return url
        time.sleep(0.25)
    raise IndicatorError(
        f"Solr did not answer within {START_SECONDS} s. See the logs in {str(home / 'logs')!r}."
    )


def stop(port: int = DEFAULT_PORT, home: Path | None = None) -> None:
    """Stop the Solr that `start` started with this port and home. Its data stays."""
    home = _home(port, home)
    if not _pid_file(port, home).exists():
        raise IndicatorError(f"No Solr was started on port {port} with the home {str(home)!r}.")
    try:
        if _listens(port):
            run_script(home, ["stop", "-p", str(port)])
    except IndicatorError:
        # The script also fails if the stopped process is not reaped at once, as in many containers.
        if _listens(port):
            raise
    _pid_file(port, home).unlink(missing_ok=True)


def free_port() -> int:
    """A port for Solr, which also takes those 1,000 below and above it."""
    return next(
        port
        for port in range(20_000 + os.getpid() % 900, 21_000)
        if not any(map(_listens, (port - 1_000, port, port + 1_000)))
    )


def _home(port: int, home: Path | None) -> Path:
    if not 2_024 <= port <= 64_535:
        raise IndicatorError(
            "The port must be from 2024 to 64535: Solr also uses those 1,000 below and above."
        )
    return (home or platformdirs.user_data_path("indicator") / f"solr-{port}").absolute()


def _pid_file(port: int, home: Path) -> Path:
    return home / f"solr-{port}.pid"


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _install(version: str) -> Path:
    """Solr and Java from conda-forge, in the user's cache."""
    import rattler

    cache = platformdirs.user_cache_path("indicator", ensure_exists=True)
    prefix = cache / f"solr-{version}"

    async def fetch() -> None:
        wanted = [f"apache-solr =={version}", "openjdk 21.*"]
        records = await rattler.solve(
            ["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=False)

    with filelock.FileLock(cache / "install.lock"):
        if not (prefix / "installed").exists():
            log.info("Installing Solr %s and Java from conda-forge into %s", version, prefix)
            try:
                asyncio.run(fetch())
            except Exception as error:  # rattler's errors share no base class
                raise IndicatorError(f"Cannot install Solr {version} from conda-forge: {error}") from error
            (prefix / "installed").touch()
    return prefix


def java_home(version: str = DEFAULT_VERSION) -> Path:
    """The Java that comes with the local Solr. Spark can use it too."""
    return _install(version) / "lib" / "jvm"


def run_script(home: Path, arguments: Sequence[str], extra: Mapping[str, str] | None = None) -> None:
    """Run Solr's own control script, with `extra` added to its environment."""
    prefix = Path((home / "installation").read_text(encoding="utf-8"))
    defaults = {"SOLR_HEAP": "2g", "SOLR_ULIMIT_CHECKS": "false", "SOLR_REQUESTLOG_ENABLED": "false"}
    # At the level INFO, Solr would write every customer's query to its log.
    defaults |= {"SOLR_LOG_LEVEL": "WARN"}
    fixed = {
        "SOLR_JAVA_HOME": str(prefix / "lib" / "jvm"),
        "SOLR_PID_DIR": str(home),
        "SOLR_LOGS_DIR": str(home / "logs"),
        "SOLR_HOST": "localhost",
        "SOLR_JETTY_HOST": "127.0.0.1",
        "SOLR_HOST_BIND": "127.0.0.1",
        "SOLR_ZK_EMBEDDED_HOST": "127.0.0.1",
    }
    result = subprocess.run(
        [prefix / "bin" / "solr", *arguments],
        env={**defaults, **os.environ, **fixed, **(extra or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    if result.returncode:
        raise IndicatorError(f"Solr's script failed: {result.stdout.strip()[-1000:]}")
