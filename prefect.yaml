# For a team with its own Prefect server and work pool; `memkiln serve` needs none of this.
# Set the pool, the home and the paths, then: prefect deploy --all
#
# The pool's workers need memkiln installed, and must all see the same home, on a disk with working file locks.
# Give them OPENAI_API_KEY in their own environment: Prefect stores whatever is written here.
name: memkiln
# The flows come from the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

definitions:
  work_pool: &work_pool
    name: memkiln
    job_variables:
      env:
        MEMKILN_HOME: /var/lib/memkiln
        DO_NOT_TRACK: "1"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
        PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"

deployments:
  - name: ingest
    entrypoint: memkiln.flows.deployments.ingest
    parameters:
      paths: [/srv/transcripts]
    schedules:
      - cron: "*/15 * * * *"
    work_pool: *work_pool

  - name: maintain
    entrypoint: memkiln.flows.deployments.maintain
    schedules:
      - cron: "20 3 * * *"
    work_pool: *work_pool

  - name: backfill
    entrypoint: memkiln.flows.deployments.backfill
    work_pool: *work_pool
