import shlex

from typer.testing import CliRunner

from patchica.cli.app import app


def run(arguments):
    return CliRunner().invoke(app, shlex.split(arguments), catch_exceptions=False)
