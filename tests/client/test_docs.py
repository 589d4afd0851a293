import pytest

from tests.support.docs import examples, run_shell

pytestmark = pytest.mark.slow


def test_the_clients_page(embedded, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(examples("docs/client.md", "python")))
    output = run_shell("python -W error::UserWarning page.py", embedded, tmp_path)
    assert output.startswith("adverse\n") and "succeeded" in output
    assert "422 " in output and "no column 'gender'" in output
    assert "<html" in (tmp_path / "audit.html").read_text()


def test_the_command_lines_page(embedded, tmp_path):
    output = run_shell("\n".join(examples("docs/command-line.md", "sh")), embedded, tmp_path)
    assert output.count("Adverse impact found") == 4 and "screening@2" in output
    assert (tmp_path / "repaired.csv").read_text() != (tmp_path / "batch.csv").read_text()
