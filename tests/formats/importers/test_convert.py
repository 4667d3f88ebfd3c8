import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from formats.importers.samples import SHOP
from mutascope.cli.main import main
from mutascope.formats.exports import FORMATS
from mutascope.report.document import read_report

RESULTS = SHOP / "mutmut2/results.txt"


def convert(*arguments, **options):
    return CliRunner().invoke(main, ["convert", *map(str, arguments)], **options)


def test_report_goes_to_stdout_and_a_summary_to_stderr():
    result = convert("-", input=RESULTS.read_bytes())
    assert json.loads(result.stdout)["mutascope"]["counts"] == {"Survived": 18, "Timeout": 2}
    assert (
        result.stderr
        == "mutmut 2: 20 mutants in 2 files, 18 survivors, no score, since the report lists only survivors.\n"
    )


def test_report_goes_to_a_file(tmp_path):
    result = convert(SHOP / "mutmut3/mutants", "--report", tmp_path / "r.json")
    assert (result.stdout, read_report(tmp_path / "r.json").counts.total()) == ("", 51)
    assert "score 54.9%" in result.stderr


def test_pipe_is_read():
    command = [sys.executable, "-c", "from mutascope.cli.main import main; main()", "convert", "/dev/stdin"]
    result = subprocess.run(command, input=RESULTS.read_bytes(), capture_output=True, check=True)
    assert b"18 survivors" in result.stderr


@pytest.mark.parametrize("name", FORMATS)
def test_every_export_is_offered(name):
    result = convert(SHOP / "mutmut2/html", "--to", name)
    assert result.exit_code == 0
    assert result.stdout
    assert name in convert("--help").stdout


def test_input_is_never_overwritten(tmp_path):
    path = shutil.copyfile(RESULTS, tmp_path / "in.txt")
    (tmp_path / "link").symlink_to(path)
    for source, target in ((path, tmp_path / "link"), (tmp_path, path)):
        assert "would overwrite the input" in convert(source, "--report", target).stderr
    assert path.read_bytes() == RESULTS.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["-"], "Standard input is not a readable"), ([RESULTS, "--to=sarf"], "'sarif'?")],
)
def test_bad_input_exits_with_2_and_writes_nothing(tmp_path, arguments, message):
    result = convert(*arguments, "--report", tmp_path / "r.json", input="Hello")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr
