"""The page of a lab: its workers, its machines and its queue, as they were when the site was written."""

from collections import Counter
from datetime import UTC

from kerncost.formats.quantities import count_of, format_duration
from kerncost.model.lab import LabMachine, LabState, QueuedJob
from kerncost.report.render.csv import CsvRow
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Page, Paragraph, Span, TableBlock, section, warnings

# Six heartbeats of the default length, as for `kerncost queue`.
_SILENCE_SECONDS = 60


def _workers_up(lab: LabState) -> int:
    return sum(seconds <= _SILENCE_SECONDS for seconds in lab.worker_silences)


def _summary(lab: LabState) -> str:
    states = Counter(job.state for job in lab.jobs)
    set_aside = sum(bool(machine.aside) for machine in lab.machines)
    return (
        f"At {lab.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC: {count_of(_workers_up(lab), 'worker')} up, "
        f"{count_of(states['running'] + states['cancelling'], 'job')} running, {states['waiting']} waiting, "
        f"and {set_aside} of {count_of(len(lab.machines), 'machine')} set aside."
    )


def _problems(lab: LabState) -> list[Block]:
    texts = [f"{machine.name} is set aside: {machine.aside.rstrip('.')}" for machine in lab.machines if machine.aside]
    return warnings(texts if _workers_up(lab) else ["no worker is up, so no job and no schedule runs", *texts])


def lab_section(lab: LabState | None) -> list[Block]:
    """Returns the overview's few lines about the lab; nothing if the store has none."""
    if not lab:
        return []
    return section(
        "The lab", [Paragraph([_summary(lab), Span("Queue, workers and machines", paths.LAB)]), *_problems(lab)]
    )


def _machine_row(machine: LabMachine) -> list[Content]:
    state: Content = f"has job {machine.job}" if machine.job else "free"
    if machine.aside:
        command = Span(f"kerncost queue retry --machine {machine.name}", tone="line code")
        state = [Span(f"set aside: {machine.aside}", tone="line flag"), command]
    return [machine.name, state, str(machine.failures)]


def _job_row(job: QueuedJob) -> list[Content]:
    run = Span(job.run[:8], paths.run_page(job.run), "code") if job.run else ""
    state = Span(job.state, tone="flag" if job.state == "failed" else "")
    return [str(job.id), state, job.target, job.name, run, job.worker or "", job.note]


def lab_page(lab: LabState) -> Page:
    """Returns the page. The open jobs come in the order of their submission, and the others newest first."""
    workers: list[list[Content]] = [
        [
            str(number),
            "up" if seconds <= _SILENCE_SECONDS else Span("silent", tone="flag"),
            f"{format_duration(max(round(seconds), 1))} before",
        ]
        for number, seconds in enumerate(lab.worker_silences, 1)
    ]
    worker_csv: list[CsvRow] = [("worker", "seconds_since_heartbeat"), *enumerate(lab.worker_silences, 1)]
    header = ["job", "state", "target", "name", "run", "worker", "note"]
    open_jobs = [_job_row(job) for job in lab.jobs if not job.has_ended]
    ended_jobs = [_job_row(job) for job in reversed(lab.jobs) if job.has_ended]
    machines = [_machine_row(machine) for machine in lab.machines]
    blocks = [
        Paragraph(_summary(lab), "answer"),
        Paragraph("This is the moment at which the site was written. `kerncost queue` shows the present.", "note"),
        *_problems(lab),
        *section(
            "Queue",
            [
                TableBlock("Waiting and running", header, open_jobs, tone="cards"),
                TableBlock("The latest that have ended", header, ended_jobs, tone="cards"),
            ],
        ),
        *section(
            "Machines",
            [
                TableBlock(
                    "Machines that workers serve",
                    ["machine", "state", "failures in a row"],
                    machines,
                    (2,),
                    tone="cards",
                )
            ],
        ),
        *section("Workers", [TableBlock("Workers", ["worker", "state", "last heartbeat"], workers, csv=worker_csv)]),
    ]
    return Page(paths.LAB, "The lab", blocks)
