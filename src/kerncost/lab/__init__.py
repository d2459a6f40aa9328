"""A lab's job queue in PostgreSQL, the workers that run its jobs, and their nightly schedules.

`queue` adds a job. A `worker` fetches it and gives it to a `supervisor`, which reserves the machines (`attempts`) and
starts a `job_process`. That process runs a plan, or a `nightly` sweep that ends in `notices`.
"""
