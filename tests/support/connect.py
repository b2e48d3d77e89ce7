"""A real Kafka Connect worker with Debezium's connectors for PostgreSQL and MariaDB, its JDBC sink, and Avro."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import httpx

from tests.support.java import KAFKA_VERSION, LOGGING, classpath, java_command
from tests.support.waiting import free_port, wait_until

AVRO_CONVERTER = "io.apicurio.registry.utils.converter.AvroConverter"

_DEBEZIUM = "3.6.0.Final"
_HIBERNATE = "7.2.19.Final"
_PLUGINS = {
    "postgres": [f"io.debezium:debezium-connector-postgres:{_DEBEZIUM}"],
    "mariadb": ["io.debezium:debezium-connector-mariadb:3.7.1.Final"],
    "avro": ["io.apicurio:apicurio-registry-utils-converter:2.1.5.Final"],  # 2.3 splits schemas into references
    "jdbc": [
        f"io.debezium:debezium-connector-jdbc:{_DEBEZIUM}",
        f"org.hibernate.orm:hibernate-core:{_HIBERNATE}",
        f"org.hibernate.orm:hibernate-agroal:{_HIBERNATE}",
    ],
}
# What the worker brings, Hibernate under its former name, a test library, and other databases' drivers.
_NOT_NEEDED = [
    "org.apache.kafka:*",
    "com.fasterxml.jackson.core:*",
    "org.hibernate:*",
    "io.strimzi:*",
    "com.microsoft.sqlserver:*",
    "com.mysql:*",
    "com.oracle.database.jdbc:*",
    "com.github.everit-org.json-schema:*",  # for Apicurio's JSON Schema, and not in Maven Central
]


def source_variables(source):
    """What the source connectors in deploy/connect read from the environment."""
    return {
        "SOURCE_HOST": source.host,
        "SOURCE_PORT": str(source.port),
        "SOURCE_DATABASE": source.name,
        "SOURCE_USER": source.user,
        "SOURCE_PASSWORD": source.password,
    }


class Connect:
    """A context manager. Connectors' settings can name `env`'s variables as `${env:NAME}`."""

    def __init__(self, folder, bootstrap, env, plugins=("postgres", "jdbc")):
        self._folder, self._bootstrap, self._env = Path(folder), bootstrap, env
        self._plugins = plugins
        self._url = f"http://127.0.0.1:{free_port()}"
        self._log = self._folder / "connect.log"
        self._connectors = []

    def add(self, connector):
        """Takes what the REST API does: a name and a config."""
        answer = self._ask("POST", "/connectors", json=connector)
        assert answer.is_success, answer.text
        self._connectors.append(connector["name"])

    def failures(self):
        """The traces of connectors and tasks that have failed."""
        statuses = [self._ask("GET", f"/connectors/{name}/status").json() for name in self._connectors]
        parts = [part for status in statuses for part in (status.get("connector", {}), *status.get("tasks", ()))]
        return [part["trace"] for part in parts if part.get("state") == "FAILED"]

    def __enter__(self):
        self._folder.mkdir(parents=True, exist_ok=True)
        jars = classpath(f"org.apache.kafka:connect-runtime:{KAFKA_VERSION}", LOGGING)
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        call = java_command(jars, quiet, "org.apache.kafka.connect.cli.ConnectStandalone", self._write_settings())
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(call, env=os.environ | self._env, stdout=log, stderr=log)
        try:
            wait_until(lambda: self._process.poll() is not None or self._answers(), "Kafka Connect", seconds=180)
            assert self._process.poll() is None, f"Kafka Connect did not start:\n{self._log.read_text()[-3000:]}"
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder / "plugins")

    def _write_settings(self):
        for name in self._plugins:
            plugin = self._folder / "plugins" / name
            plugin.mkdir(parents=True)
            for jar in classpath(*_PLUGINS[name], without=_NOT_NEEDED).split(os.pathsep):
                shutil.copy(jar, plugin)
            if name == "avro":  # it is older than the manifests by which the worker finds plug-ins
                with zipfile.ZipFile(plugin / "manifest.jar", "w") as jar:
                    jar.writestr("META-INF/services/org.apache.kafka.connect.storage.Converter", AVRO_CONVERTER)
        properties = {
            "bootstrap.servers": self._bootstrap,
            "listeners": self._url,
            "plugin.path": self._folder / "plugins",
            "plugin.discovery": "service_load",
            "offset.storage.file.filename": self._folder / "offsets",
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "config.providers": "env",
            "config.providers.env.class": "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
        }
        settings = self._folder / "worker.properties"
        settings.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        return settings

    def _ask(self, method, path, **options):
        return httpx.request(method, self._url + path, timeout=120, trust_env=False, **options)

    def _answers(self):
        try:
            return self._ask("GET", "/health").is_success
        except httpx.TransportError:
            return False
