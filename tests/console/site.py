"""A console under test: its folder, its data, its server and its users."""

import html
import random
import re
import sqlite3
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import httpx

from rulestream.checks.project import CheckProject
from rulestream.checks.results import Invocation
from rulestream.console.accounts import Credentials, User, UserRole, Users, digest_of, hash_password
from rulestream.console.server import serving
from rulestream.mart.findings import store_finding
from rulestream.mart.indicators import record_indicators
from rulestream.mart.settings import mart_settings
from rulestream.monitors.grouping import SeriesAnomaly, group_anomalies
from rulestream.monitors.series import PERIOD, Series
from rulestream.monitors.store import JudgedPoint, store_group, store_points
from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from rulestream.profiles.model import Origin
from rulestream.profiles.statistics.profiler import Profiler
from rulestream.profiles.watch.settings import WatchSettings
from rulestream.profiles.watch.store import ReferenceStore
from rulestream.profiles.watch.window import ActiveReference, Season, Window, WindowResult
from rulestream.settings.file import SettingsFile
from tests.mart.feed import RULES, Feed, order
from tests.support.command import write_yaml
from tests.support.waiting import wait_until

PASSWORD = "correct horse battery"
CHECKS = """\
schedule: 30 5 * * *
checks:
  - name: phones
    template: null_share
    with: {table: customers, column: phone, by: country}
    bounds: [{max: 30, severity: WARN}, {max: 50}]
  - name: customers
    sql: SELECT count(*) AS value FROM customers
    bounds: [{min: 1}]
"""


class Site(ExitStack):
    """Change `settings` and the files before `serve`."""

    def __init__(self, folder, mart_url="sqlite:///quality.db"):
        super().__init__()
        self.folder = folder
        self.rules, self.checks = folder / "orders.yaml", folder / "checks" / "nightly.yaml"
        self.rules.write_text(RULES)
        self.checks.parent.mkdir()
        self.checks.write_text(CHECKS)
        self.shop("CREATE TABLE customers (id integer, country text, phone text)")
        self.shop("INSERT INTO customers VALUES (1, 'DE', '555'), (2, 'DE', '556'), (3, 'FR', NULL)")
        parts = [{"pipeline": "orders", "rule": "quantity"}, {"check": "phones"}, {"profile": "feed"}]
        self.settings = {
            "name": "shop",
            "pipelines": [{"name": "orders", "input": "raw", "output": "good", "ruleset": "orders.yaml"}],
            "databases": {"shop": "sqlite:///shop.db"},
            "mart": {
                "url": mart_url,
                "attributes": {"channel": "channel", "country": "country"},
                "indicators": [{"name": "Sales", "of": parts}],
            },
        }

    @property
    def file(self):
        return write_yaml(self.folder / "settings.yaml", self.settings)

    def use(self, shop):
        """Takes the settings of a pipeline on Kafka."""
        self.settings = shop.settings | {"mart": self.settings["mart"] | {"indicators": []}}
        return self

    def serve(self):
        self.served = self.enter_context(serving(SettingsFile(self.file), "127.0.0.1", 0))
        self.url, self.mart = self.served.url, self.served.mart
        return self

    def shop(self, statement, *values):
        with closing(sqlite3.connect(self.folder / "shop.db")) as shop, shop:
            return shop.execute(statement, values).fetchall()

    def add_user(self, name, role, password=None):
        with self.mart.writing() as connection:
            Users(connection).add(User(name, UserRole(role)), password and hash_password(password))

    def stranger(self):
        return self.enter_context(Client(base_url=self.url, trust_env=False, timeout=60, verify=False))

    def client(self, role, name=None):
        """A new user with a session, named after the role unless given."""
        self.add_user(name or role, role)
        with self.mart.writing() as connection:
            secret = Credentials(connection, "session").issue(name or role, timedelta(hours=1))
        client = self.stranger()
        client.cookies.set("rulestream_session", secret, "127.0.0.1")
        return client

    def feed(self):
        return Feed(self.mart, self.folder, self.rules.read_text(), {"attributes": self.settings["mart"]["attributes"]})

    def fill(self, word="web"):
        """Something for every page, with the word in every place that data can reach."""
        feed = self.feed()
        feed.load(
            feed.output(order(qty=0, channel=word, country="DE", note=word * 5, **{word: word}), word),
            feed.output(order(qty=word, channel=f" {word.upper()}", customer={"email": "jo at example"}), "second"),
            feed.output(order(), "third"),
        )
        self.shop("INSERT INTO customers VALUES (4, ?, NULL)", word)
        self.run_checks()
        dice = random.Random(1)
        batches = [
            [{"qty": round(dice.gauss(50, 5)), word: kind} for _ in range(60)] for kind in (word, word, word * 2)
        ]
        self.watch(batches)
        self.record_indicators()
        self.monitor(word)
        return self

    def monitor(self, pipeline):
        """A pipeline without rules that was last heard of a month ago, when its volume halved."""
        start, volume = datetime.now(UTC) - timedelta(days=30), Series("volume", pipeline)
        points = [JudgedPoint(volume.id, start + n * PERIOD, 50 if n == 2 else 100, 80, 120, n == 2) for n in range(3)]
        [group] = group_anomalies([SeriesAnomaly(points[-1].time, volume, False, "50 in 5 minutes")], [])
        with self.mart.writing() as connection:
            store_points(connection, [volume], points)
            store_group(connection, group)
            store_finding(connection, group.finding(start))

    def record_indicators(self, now=None):
        record_indicators(self.mart, mart_settings(SettingsFile(self.file)).indicators, now)

    def run_checks(self, *names, **call):
        checks = CheckProject.of(SettingsFile(self.file), self.mart)
        return list(checks.run(checks.select(names), Invocation(**call)))

    def watch(self, batches):
        """As the watcher would: learns from the first batch, and compares each later one. None is unreadable."""
        watch, reported = WatchSettings(name="feed", topic="good"), []
        profile = Profiler(batches[0]).reference(Origin(name="shop", kind="topic"), "good")
        with self.mart.writing() as connection:
            version = ReferenceStore(connection, "feed").add("", profile, "learned")
            reference = ActiveReference(version.definition_id, "v1", DriftDetector(profile, DriftOptions()))
            for number, rows in enumerate(batches[1:], 1):
                moment = datetime.now(UTC) - timedelta(minutes=20) * (len(batches) - number)
                window = Window(watch, moment, Season.at(moment, watch), reference)
                for row in rows:
                    if row is not None:
                        window.add(row, moment)
                window.unreadable = rows.count(None)
                seen, checks = reference.detector.compare(window.profiler.profile(), frozenset())
                verdict = WindowResult(watch, number, window, reference, seen, {**window.readability, **checks})
                verdict.store(connection)
                if finding := verdict.finding({0: number}, reported):
                    store_finding(connection, finding)
                reported = verdict.deviation_keys


class Client(httpx.Client):
    def submit(self, path, **fields):
        """Posts a form as the console's own pages would."""
        token = digest_of(f"csrf {self.cookies.get('rulestream_session')}")
        return self.post(path, data={"csrf": token} | fields)

    def settled(self, path):
        """Follows redirects, and asks again as the page's script would, until nothing is waited for."""

        def ask():
            answer = self.get(path, follow_redirects=True)
            return 'data-refresh="1"' not in answer.text and answer

        return wait_until(ask, f"{path} to settle")

    def log_in(self, name, password=PASSWORD, path="/login", **options):
        fields = {"csrf": field(self.get("/login"), "csrf"), "name": name, "password": password}
        return self.post(path, data=fields, **options)

    def edit(self, path, text, action="save", **fields):
        """Opens the editor, and sends this text."""
        return self.submit(path, **{"base": field(self.get(path), "base"), "text": text, "action": action} | fields)


def field(response, name):
    return html.unescape(re.search(f'name="{name}" value="([^"]*)"', response.text)[1])


def words(response):
    """What a reader sees in the page's main part, but for text boxes."""
    main = re.sub(r"(?s)<textarea.*?</textarea>", "", response.text.partition("<main")[2])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def links(response):
    return [html.unescape(address) for address in re.findall(r'href="(/[^"]*)"', response.text)]
