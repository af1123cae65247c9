"""Every setting, with its default. A config file has one TOML table for each section of `Settings`."""

import io
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import tomli_w
from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from indicator.core.frozen import SettingsGroup
from indicator.core.vocabulary import normal_name
from indicator.errors import IndicatorError

Name = Annotated[str, AfterValidator(normal_name)]
IndicatorCount = Annotated[int, Field(ge=1, le=2_000)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Decay = Annotated[float, Field(ge=0, le=3)]
Days = Annotated[float, Field(gt=0, le=1e5)]
Window = Literal["all"] | PositiveInt

NO_COLUMN = "none"
"""Given as the time, action or value column, it says that the log has none."""

NUMBER_FORMATS = ("seconds", "milliseconds", "microseconds", "nanoseconds", "spreadsheet")
DATE_ORDERS = ("day-first", "month-first")


class InputSettings(SettingsGroup):
    """Which column is which, and how its cells are spelled. What is left unset is read from the file."""

    user: str | None = None
    """The column of user ids."""
    item: str | None = None
    """The column of item ids."""
    time: str | None = None
    """The column of times, or "none". With none, row order is time."""
    action: str | None = None
    """The column of action names, or "none". With none, every event is a purchase."""
    value: str | None = None
    """The column of quantities or ratings, or "none". Rows with 0 or less are left out."""
    order: str | None = None
    """The column of order ids, or "none". It tells what is bought together."""
    sql: str | None = None
    """A query that shapes the log. The files are its table `log`."""
    items_sql: str | None = None
    """A query that shapes the catalogue. The files are its table `items`."""
    catalogue_id: str | None = None
    """The catalogue's column of item ids."""
    guest: str | None = None
    """A user id that stands for nobody, such as NULL or 0. Its rows are left out."""
    encoding: str = "utf-8"
    """The encoding of text files."""
    time_format: str | None = None
    """day-first, month-first, seconds, milliseconds, spreadsheet, or a format such as "%d/%m/%Y %H:%M"."""
    time_zone: str = "UTC"
    """The zone of times that carry no offset."""
    decimal_mark: Literal["point", "comma"] | None = None
    """Whether 1,234 has a decimal comma or 1.234 a decimal point, where the file does not show it."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError("pass --encoding a name such as utf-8, cp1252 or utf-16") from None
        return name

    @field_validator("time_format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        words = DATE_ORDERS + NUMBER_FORMATS
        if name is not None and "%" not in name and name not in words:
            raise ValueError(f"pass --time-format a format such as '%d/%m/%Y', or one of {', '.join(words)}")
        if name is not None and "%Z" in name:
            raise ValueError("in place of %Z, write the zone as the file does and pass --time-zone")
        return name

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except KeyError, ValueError, OSError:
            raise ValueError("pass --time-zone a name such as UTC or Europe/London") from None
        return name


class ActionSettings(SettingsGroup):
    """Overrides of the training settings for one action."""

    indicators: IndicatorCount | None = None
    min_llr: NonNegativeFloat | None = None


class TrainingSettings(SettingsGroup):
    """What goes into the model."""

    primary: Name | None = None
    """The action to predict. Needed only if the log has several, and none is plainly a purchase."""
    plain: bool = False
    """Train B'B and B'A alone, with no signal that uses time."""
    ranker: bool = True
    """Learn a ranker that orders the sum's best items. A plain model has none."""
    group_by: Name | None = None
    """A catalogue property that names each variant's product. Training then sees products."""
    indicators: IndicatorCount = 100
    """How many indicators each item keeps, per action."""
    min_llr: NonNegativeFloat = 0.0
    """Pairs that score less are dropped."""
    actions: dict[Name, ActionSettings] = Field(default_factory=dict)
    window_days: Days | None = None
    """Train on only this many days before the log's end."""
    retention_days: Days | None = None
    """Training deletes recorded events older than this. Unset, they are kept."""
    max_items_per_user: PositiveInt = 10_000
    """Per action, a user's latest items that train. It bounds what a bot can cost."""
    popular_days: Days | None = None
    """Popular backfill counts only this many days before the log's end."""
    trending_days: Days | None = None
    """After about this many days an event counts half. Unset, it adapts to the log."""
    freshness: Annotated[float, Field(ge=0, le=3)] = 1.0
    """How strongly weights favour an item whose share of sales is rising. 0 turns it off."""
    trending: Annotated[float, Field(ge=0, le=3)] = 0.1
    """How strongly weights favour the items that sell most now. 0 turns it off."""
    neighbours: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The weight of items taken near each other in time, against that of the indicators."""
    regression: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The weight of the regression among best-sellers, against that of the indicators."""
    own_items: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The weight of a history's own items: those viewed and not bought, or bought again."""
    clusters: Annotated[int, Field(ge=2, le=256)] | None = None
    """Split the items into this many clusters, for selective search."""


class QuerySettings(SettingsGroup):
    """How a history becomes a query. These travel with the model, and a request may override them."""

    recent: Window = "all"
    """How many of each action's latest distinct items to query with."""
    decay: Decay = 0.6
    """The item at rank r, from 1, has weight r ** -decay. For a plain model the default is 0."""
    weights: dict[Name, Weight] = Field(default_factory=dict)
    """A multiplier for each action. An action left out has 1."""
    exclude_seen: bool | tuple[Name, ...] = True
    """Leave out everything that the user did the primary action on, or one of these actions."""
    rerank: bool = True
    """Order the list with the model's ranker, if it has one."""
    backfill: Name = "popular"
    """What fills a short list: "popular", "trending", "none", or a property ("price", "-price")."""
    probe: PositiveInt | None = None
    """Search only this many clusters."""


class EvaluationSettings(SettingsGroup):
    """How `evaluate` splits a log. `tune` takes all but `split` from here too."""

    split: Literal["time", "latest", "value"] = "time"
    """One cut in time; or each user's latest, or highest-valued, baskets. The last two leak the future."""
    share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The share of events held out."""
    k: Annotated[int, Field(ge=1, le=1_000)] = 10
    users: PositiveInt = 20_000
    """Score a seeded sample of at most this many users."""
    moments: PositiveInt = 3
    """Replay a seeded sample of at most this many of a user's held-out moments."""
    seed: NonNegativeInt = 0


class SolrSettings(SettingsGroup):
    """The shape of new collections."""

    shards: Annotated[int, Field(ge=1, le=256)] = 1
    replicas: Annotated[int, Field(ge=1, le=16)] = 1


class Settings(SettingsGroup):
    input: InputSettings = InputSettings()
    training: TrainingSettings = TrainingSettings()
    query: QuerySettings = QuerySettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    solr: SolrSettings = SolrSettings()

    @property
    def served_query(self) -> QuerySettings:
        """The query settings that a model gets."""
        undecayed = self.training.plain and "decay" not in self.query.model_fields_set
        return self.query.but(decay=0.0) if undecayed else self.query

    def with_options(self, **options: Any) -> Self:
        """These settings with each option set in the section that has it. None leaves one as it is."""
        changes: dict[str, dict[str, Any]] = {}
        for option, value in options.items():
            homes = (name for name, section in self.__dict__.items() if option in type(section).model_fields)
            changes.setdefault(next(homes, "training"), {})[option] = value
        return self.but(**{name: getattr(self, name).but(**values) for name, values in changes.items()})

    @classmethod
    def for_job(
        cls, job: str, sections: Sequence[str], config: Config, options: Mapping[str, Any]
    ) -> Settings:
        """The config with a job's keywords laid over it. A keyword of any other section is refused."""
        for name, section in cls():
            if name not in sections and (idle := options.keys() & type(section).model_fields.keys()):
                raise IndicatorError(f"{job} does not take {min(idle)!r}, which is a setting of [{name}].")
        return cls.of(config).with_options(**options)

    def to_toml(self) -> str:
        """These settings as a config file."""
        return tomli_w.dumps(self.but(query=self.served_query).model_dump(exclude_none=True))

    @classmethod
    def of(cls, config: Config) -> Settings:
        """The settings in a TOML file, or the defaults for None."""
        if config is None:
            return cls()
        if isinstance(config, Settings):
            return config
        try:
            return cls(**tomllib.loads(Path(config).read_text(encoding="utf-8-sig")))
        except (OSError, ValueError, IndicatorError) as error:
            raise IndicatorError(f"Cannot use the config file {str(config)!r}: {error}") from None


Config = Settings | Path | str | None
