"""The tables of a store, in the newest format. A change here needs a migration; a test compares the two."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    Text,
    UniqueConstraint,
)

# The newest migration.
REVISION = "0005"

# The format of a store, in the table that Alembic keeps. No migration describes it, so it is not in `metadata`.
alembic_version = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)

metadata = MetaData()

# A run or an import. Its `uuid` is the id that users see; every `id` is only for joins.
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("uuid", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("started", DateTime, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("baseline", Text, nullable=False),
    Column("plan", JSON, nullable=False),
    Column("plan_text", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("stop_reason", Text),
    Column("logs_removed", Boolean),
)

# The machines of a run, as they were at its start.
targets = Table(
    "targets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("machine", Text, nullable=False, index=True),
    Column("state", JSON, nullable=False),
    UniqueConstraint("run_id", "name"),
)

# The configs of a run.
configs = Table(
    "configs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    UniqueConstraint("run_id", "name"),
)

# The workloads of a run.
workloads = Table(
    "workloads",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("group_name", Text, nullable=False),
    Column("margin_percent", Double, nullable=False),
    Column("precision_percent", Double),
    Column("definition", JSON, nullable=False),
    Column("definition_hash", Text, nullable=False, index=True),
    # In a finished run of a campaign, a copy of the primary values that count. A history reads only these.
    Column("counted", JSON(none_as_null=True)),
    UniqueConstraint("run_id", "name"),
)

# The metrics of a workload.
metrics = Table(
    "metrics",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("workload_id", ForeignKey("workloads.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("unit", Text, nullable=False),
    Column("better", Text),
    Column("is_primary", Boolean, nullable=False),
    UniqueConstraint("workload_id", "name"),
)

# The finished rounds of a run. Only the trials of the attempt that is recorded here count.
rounds = Table(
    "rounds",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("attempt", Integer, nullable=False),
    Column("seconds", Double, nullable=False),
)

# The trials of a run, in the order in which they ended.
trials = Table(
    "trials",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("workload_id", ForeignKey("workloads.id"), nullable=False),
    Column("target_id", ForeignKey("targets.id"), nullable=False),
    Column("config_id", ForeignKey("configs.id"), nullable=False),
    Column("round", Integer, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("started", DateTime),
    Column("calls", BigInteger),
    Column("state", JSON, nullable=False),
    Column("build", Text),
    Column("layout", Text),
    Column("boot", Text),
    Column("process", Integer),
    UniqueConstraint("workload_id", "target_id", "config_id", "round", "attempt"),
)

# The value of one metric in one trial, with the repeats that it is the mean of.
samples = Table(
    "samples",
    metadata,
    Column("trial_id", ForeignKey("trials.id"), primary_key=True),
    Column("metric_id", ForeignKey("metrics.id"), primary_key=True),
    Column("value", Double, nullable=False),
    # Little-endian doubles.
    Column("repeats", LargeBinary),
    Index("ix_samples_metric_id", "metric_id"),
)

# The output of a trial.
logs = Table(
    "logs",
    metadata,
    Column("trial_id", ForeignKey("trials.id"), primary_key=True),
    # UTF-8, compressed with zlib.
    Column("content", LargeBinary, nullable=False),
)

# The log of a build, the console of a boot, or as JSON the profile of a comparison.
run_logs = Table(
    "run_logs",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("kind", Text, primary_key=True),
    # The `build` or the `boot` of the trials that share it, or the `key` of the profile.
    Column("key", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# A sweep or a bisection.
campaigns = Table(
    "campaigns",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("uuid", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("started", DateTime, nullable=False),
    Column("history", Text, nullable=False, index=True),
    Column("machine", Text, nullable=False),
    Column("plan", JSON, nullable=False),
    Column("plan_text", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("outcome", JSON(none_as_null=True)),
)

# The place of a run in its campaign.
points = Table(
    "points",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("campaign_id", ForeignKey("campaigns.id"), nullable=False, index=True),
    Column("purpose", Text, nullable=False),
    Column("revision", Text, nullable=False),
    Column("before", Text),
    Column("expected", JSON, nullable=False),
)

# The message, the files and the diff of a commit.
commits = Table(
    "commits",
    metadata,
    Column("history", Text, primary_key=True),
    Column("revision", Text, primary_key=True),
    # JSON, compressed like a log.
    Column("details", LargeBinary, nullable=False),
)

# The CommitLine of a history or a bisection, as JSON.
histories = Table(
    "histories",
    metadata,
    Column("history", Text, primary_key=True),
    Column("line", JSON, nullable=False),
)

# A name that stands for the id of a run or a campaign.
labels = Table(
    "labels",
    metadata,
    Column("label", Text, primary_key=True),
    Column("uuid", Text, nullable=False, unique=True),
)

# What was decided about a change of a history: a Triage, as JSON.
triage = Table(
    "triage",
    metadata,
    Column("change", Text, primary_key=True),
    Column("history", Text, nullable=False),
    Column("record", JSON, nullable=False),
)

# The rest is for a lab. Its jobs are in the tables of Procrastinate, which creates those itself.

# A machine that jobs run on.
machines = Table(
    "machines",
    metadata,
    Column("name", Text, primary_key=True),
    # The job that has the machine, for as long as that job is waiting or running.
    Column("job", BigInteger),
    # How many attempts have failed on it in a row.
    Column("failures", Integer, nullable=False),
    # Why it is set aside and gets no jobs; NULL while it is in service.
    Column("aside", Text),
)

# What kerncost knows of a job besides the queue's own row.
job_notes = Table(
    "job_notes",
    metadata,
    Column("job", BigInteger, primary_key=True, autoincrement=False),
    Column("worker", Text, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("note", Text, nullable=False),
)

# The changes that have been announced, so that none is announced twice.
announcements = Table(
    "announcements",
    metadata,
    Column("history", Text, primary_key=True),
    Column("workload", Text, primary_key=True),
    Column("revision", Text, primary_key=True),
    Column("is_rise", Boolean, nullable=False),
    # The ids of the commits that the change spanned.
    Column("commits", JSON, nullable=False),
)
