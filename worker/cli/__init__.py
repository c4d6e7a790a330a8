"""The `neurotrust` command. Commands import what they need as they run, to keep `--help` quick."""

import typer

from worker.cli import analyse, backup, demo, doctor, jobs, model, node, pull, records, setup

app = typer.Typer(
    help="A DICOM node that finds and types brain tumours. Not a certified medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)
for command in (
    node.serve,
    node.listen,
    node.work,
    node.web,
    analyse.analyse,
    jobs.jobs,
    jobs.retry,
    pull.pull,
    records.erase,
    records.audit,
    records.export_feedback,
    setup.user,
    setup.settings,
    doctor.doctor,
    demo.demo,
    backup.backup,
    model.train,
    model.evaluate,
):
    app.command()(command)
