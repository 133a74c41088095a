import click

from reelrank.console import job_settings
from reelrank.ops.submit import submit_job


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("job", type=click.Choice(["batch", "stream", "audit"]))
@click.argument("job_options", nargs=-1, type=click.UNPROCESSED)
def submit(job: str, job_options: tuple[str, ...]) -> None:
    """Run a job through spark-submit.

    It goes to REELRANK_SPARK_MASTER with this package as --py-files: `reelrank submit stream --once`.
    """
    submit_job(job_settings(), job, job_options)
