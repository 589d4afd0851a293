import io
import json
import signal
import subprocess
import sys

import polars as pl
import pytest
from rich.console import Console

from evenhand.analyses import KINDS
from evenhand.samples import SAMPLES, hiring
from evenhand.version import VERSION
from evenhand_service.cli import main
from evenhand_service.cli.gates import KINDS_WITH
from tests.support.deployment import KEY, clean_environment
from tests.support.servers import EVENHAND, spare_port, wait_until
from tests.support.specs import example, repair, study


@pytest.fixture
def evenhand(embedded, folder, monkeypatch, capsys):
    """Runs a command in this process, which spares each its imports. Returns out and err."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("EVENHAND_URL", embedded.server.url)
    monkeypatch.setenv("EVENHAND_API_KEY", KEY)

    def run(line, *, ends=0):
        monkeypatch.setattr(sys, "argv", ["evenhand", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        code, (out, err) = ending.value.code, capsys.readouterr()
        code, err = (1, err + code) if isinstance(code, str) else (code, err)
        assert code == ends, out + err
        return out, err

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def write(folder, name, spec):
    (folder / name).write_text(json.dumps(spec))


def test_version(evenhand):
    assert evenhand("--version")[0] == f"evenhand {VERSION}\n"


def test_the_exit_codes_of_a_real_process(embedded, folder):
    gate = ["run", "audit.json", "--data", "hiring.csv", "--fail-on"]
    failed = embedded.command(*gate, "adverse", "--json", "--report", "r.html", cwd=folder)
    assert failed.returncode == 3
    job = json.loads(failed.stdout)
    assert job == embedded.api.job(job["id"]) and job["id"] in (folder / "r.html").read_text()
    assert embedded.command(*gate, "advers", cwd=folder).returncode == 1


@pytest.mark.parametrize(
    ("rows", "selected", "verdict", "codes"),
    [
        (2_000, 1_000, "clear", (0, 0)),
        (10, 3, "inconclusive", (0, 3)),
        (200, 20, "adverse", (3, 3)),
    ],
)
def test_the_gate(evenhand, folder, rows, selected, verdict, codes):
    hired = [n < most for most in (rows // 2, selected) for n in range(rows)]
    pl.DataFrame({"g": ["a"] * rows + ["b"] * rows, "y": hired}).write_csv(folder / "d.csv")
    outcome = {"column": "y", "favorable": True}
    write(folder, "s.json", {"kind": "audit", "sensitive": ["g"], "outcome": outcome})
    evenhand("run s.json --data d.csv")
    for gate, code in zip(("adverse", "inconclusive"), codes, strict=True):
        _, err = evenhand(f"run s.json --data d.csv --fail-on {gate}", ends=code)
        assert f"the verdict is {verdict}" in err


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("run repair.json --data hiring.csv --fail-on adverse", "gives none"),
        ("run audit.json --data hiring.csv --fail-on adverse --detach", "--detach"),
        ("run audit.json", "--data"),
        ("run typo.json --data hiring.csv", "must be one of 'audit'"),
        ("run typo.json --data hiring.csv --fail-on adverse", "must be one of 'audit'"),
        ("run audit.json --data absent.csv", "no file absent.csv"),
        ("run absent.json --data hiring.csv", "absent.json"),
        ("run hiring.csv --data hiring.csv", "not valid JSON"),
        ("run twice.json --data hiring.csv", "'kind' twice"),
        ("run audit.json --data hiring.csv --report hiring.csv", "would replace"),
        ("run audit.json --data hiring.csv --report absent/r.html", "no folder"),
        ("run audit.json --data hiring.csv --report r.pdf", "end it in .html"),
        ("run audit.json --data hiring.csv -o rows.csv", "needs a dataset"),
        ("run audit.json --data hiring.csv --encoding klingon", "not a text encoding"),
        ("run audit.json --data hiring.csv --columns a,b", "columns"),
        ("run repair.json --data hiring.csv -o rows.csv", "evenhand transform plan.json"),
        ("run audit.json --dta hiring.csv", "No such option"),
        ("transform absent hiring.csv -o out.csv", "no plan 'absent'"),
        ("transform audit.json hiring.csv -o out.csv", "not a sound exported plan"),
        ("transform audit.json hiring.csv -o audit.json", "would replace"),
        ("jobs show job_absent", "no job"),
    ],
)
def test_an_error_exits_with_one_and_leaves_nothing(evenhand, client, folder, line, fault):
    write(folder, "repair.json", repair(None))
    write(folder, "typo.json", {"kind": "audti"})
    (folder / "twice.json").write_text('{"kind": "repair", "kind": "audit"}')

    def state():
        return {f: f.read_bytes() for f in folder.iterdir()}, [*client.datasets()]

    before = state()
    out, err = evenhand(line, ends=1)
    assert fault in err and not out and state() == before


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_prints_its_finding(evenhand, folder, stored, kind):
    spec = example(kind, None)
    spec |= {"plan": stored.id} if "plan" in spec else {}
    spec |= {"repetitions": 2} if "repetitions" in spec else {}
    spec |= {"name": f"command-{kind}"} if "name" in spec else {}
    write(folder, "spec.json", spec)
    SAMPLES[KINDS[kind].sample]().write_parquet(folder / "sample.parquet")
    out, _ = evenhand("run spec.json --data sample.parquet")
    assert "job_" in out and "───" in out and "…" not in out
    assert max(map(len, out.splitlines())) <= 100


def test_users_text_stays_text(evenhand, folder, monkeypatch):
    names = ["[bold]a[/x]", ":smile:", "\x1b[2Jb\x9bc", "<script>", "$x^2$", "=1+1", "d\u202ee"]
    frame = hiring(700).with_columns(race=pl.Series(names * 100)).rename({"age": "[/red]\x1b]0;"})
    frame.write_csv(folder / "odd.csv")
    write(folder, "spec.json", example("audit", None, sensitive=["race"]))
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, color_system=None, width=80)
    monkeypatch.setattr("evenhand_service.cli.terminal._console", console)
    dataset, _ = evenhand("datasets upload odd.csv --name \x1b[31m[i]n")
    for line in (f"run spec.json --dataset {dataset}", f"datasets show {dataset}", "datasets list"):
        evenhand(line)
    shown = screen.getvalue()
    for text in ("[bold]a[/x]", ":smile:", r"\x1b[2Jb\x9bc", *names[3:6], r"\x1b[31m[i]n"):
        assert text in shown
    shown += evenhand(f"datasets show {dataset} --json")[0]
    shown += evenhand("datasets upload \x1b[2J.csv", ends=1)[1]
    assert not {"\x1b", "\x9b", "\u202e"} & set(shown)


def test_an_output_that_is_not_unicode_does_not_upset_the_gate(evenhand, monkeypatch):
    pipe = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", pipe)
    evenhand("run audit.json --data hiring.csv --fail-on adverse", ends=3)
    assert rb"\u201cfemale\u201d" in pipe.buffer.getvalue()


def test_transform_says_what_it_did_and_needs_no_server_for_a_file(
    evenhand, folder, stored, exported, monkeypatch
):
    (folder / "in.txt").write_text("other|3|50.5|sales|007\nmale|3|900.5|sales|008\n")
    options = "--columns sex,experience,test_score,department,id --on-unknown keep --seed 4"
    _, err = evenhand(f"transform {stored.id} in.txt -o a.txt {options}")
    assert "kept as they came: 1." in err and "fitted on: 1." in err and "client@" in err
    monkeypatch.setenv("EVENHAND_URL", f"http://127.0.0.1:{spare_port()}")
    told = json.loads(evenhand(f"transform {exported} in.txt -o b.txt {options} --json")[0])
    assert (told["rows_kept"], told["out_of_range"], told["seed"]) == (1, 1, 4)
    assert (folder / "a.txt").read_text() == (folder / "b.txt").read_text()
    assert "other|3|50.5|sales|007" in (folder / "a.txt").read_text()


def test_transform_tells_of_drift_and_can_fail_on_it(evenhand, folder, exported):
    hiring(600).with_columns(pl.col("test_score") * 10).write_csv(folder / "tenfold.csv")
    hiring(600)[:5].write_csv(folder / "few.csv")
    line = f"transform {exported} -o new.csv"
    assert "drifted from the plan's data in 'test_score'" in evenhand(f"{line} tenfold.csv")[1]
    out, _ = evenhand(f"{line} tenfold.csv --fail-on drift --json", ends=3)
    assert json.loads(out)["drifted"] == ["test_score"]
    assert "Gate passed" in evenhand(f"{line} hiring.csv --fail-on drift")[1]
    assert "cannot tell" in evenhand(f"{line} few.csv --fail-on drift", ends=1)[1]
    write(folder, "apply.json", {"kind": "transform", "plan": str(exported)})
    job = "run apply.json --data few.csv --local --fail-on drift"
    assert "cannot tell" in evenhand(job, ends=1)[1]
    assert "needs a verdict" in evenhand(f"{line} hiring.csv --fail-on adverse", ends=1)[1]


def test_rows_that_a_plan_cannot_handle_are_told_with_advice_that_works(evenhand, folder, exported):
    hiring(20).with_columns(sex=pl.lit("other")).write_csv(folder / "new.csv")
    write(folder, "apply.json", {"kind": "transform", "plan": str(exported)})
    assert '"on_unknown": "keep"' in evenhand("run apply.json --data new.csv --local", ends=1)[1]
    line = f"transform {exported} new.csv -o out.csv"
    assert "--on-unknown keep" in evenhand(line, ends=1)[1]
    assert "not applied to any of the 20 rows" in evenhand(f"{line} --on-unknown keep --json")[1]


def test_the_rows_of_a_job_keep_their_separator(evenhand, folder, stored, exported):
    hiring(50).write_csv(folder / "de.csv", separator=";", decimal_comma=True)
    evenhand(f"transform {exported} de.csv -o direct.csv --seed 1")
    for plan, where in ((stored.id, ""), (str(exported), "--local")):
        write(folder, "apply.json", {"kind": "transform", "plan": plan, "seed": 1})
        _, err = evenhand(f"run apply.json --data de.csv -o job.csv --brief {where}")
        assert (folder / "job.csv").read_text() == (folder / "direct.csv").read_text()
        assert "In reading de.csv" in err


def test_terminating_a_run_cancels_its_job(embedded, evenhand, client, dataset, folder):
    write(folder, "study.json", study(dataset.id, 1_000))
    environment = clean_environment(url=embedded.server.url, api_key=KEY)
    with subprocess.Popen([*EVENHAND, "run", "study.json"], cwd=folder, env=environment) as run:
        job = wait_until(lambda: next(client.jobs(status="running"), None))
        wait_until(lambda: client.job(job).progress.done > 3)
        run.terminate()
    assert run.returncode == 130
    assert "cancelled" in evenhand(f"jobs show {job.id}")[0]
    assert "cancelled" in evenhand(f"jobs wait {job.id}", ends=1)[1]
    evenhand(f"jobs retry {job.id}")
    assert client.job(job).status in ("queued", "running")
    evenhand(f"jobs cancel {job.id}")
    assert job.id in evenhand("jobs list --status cancelled")[0]
    evenhand(f"jobs delete {job.id}")
    assert job.id not in evenhand("jobs list --json")[0]


def test_a_local_run_prints_and_saves_what_the_service_would(evenhand, client, folder):
    write(folder, "repair.json", {"kind": "repair", "sensitive": ["sex"], "features": ["hours"]})
    served, _ = evenhand("run repair.json --data hiring.csv --save-plan served.json")
    before = [*client.datasets()]
    local, _ = evenhand("run repair.json --data hiring.csv --local --save-plan local.json")
    assert served.startswith(local) and [*client.datasets()] == before
    assert (
        len(
            {
                json.loads((folder / f"{way}.json").read_text())["sha256"]
                for way in ("served", "local")
            }
        )
        == 1
    )

    write(folder, "apply.json", {"kind": "transform", "plan": "local.json"})
    evenhand("run apply.json --data hiring.csv --local --fail-on drift -o rows.csv --report r.html")
    rows = pl.read_csv(folder / "rows.csv")
    assert rows.height == 600 and (folder / "r.html").exists()
    rows.with_columns(pl.col("hours") + 25).write_csv(folder / "drifted.csv")
    _, err = evenhand("run apply.json --data drifted.csv --local --fail-on drift", ends=3)
    assert "drifted" in err


@pytest.mark.parametrize("where", ["--local", ""])
def test_an_audits_strata_are_saved_as_output(evenhand, folder, where):
    spec = {"kind": "audit", "sensitive": ["g"], "given": ["s"]}
    write(folder, "s.json", spec | {"outcome": {"column": "y", "favorable": 1}})
    rows = pl.DataFrame([{"s": n // 2, "g": n % 2, "y": n % 3 // 2} for n in range(5_200)])
    rows.write_csv(folder / "many.csv")
    rows.head(40).write_csv(folder / "few.csv")
    _, err = evenhand(f"run s.json --data few.csv --brief -o strata.csv {where}", ends=1)
    assert "too many for its tables" in err and not (folder / "strata.csv").exists()
    evenhand(f"run s.json --data many.csv --brief -o strata.csv {where}")
    assert pl.read_csv(folder / "strata.csv").height == rows.height


def test_the_command_line_knows_what_each_kinds_result_has():
    for field, kinds in KINDS_WITH.items():
        assert kinds == {name for name, kind in KINDS.items() if field in kind.result.model_fields}


def test_completed_copies_are_saved_as_output(embedded, tmp_path):
    spec = {"kind": "impute", "method": "multiple", "imputations": 2, "sensitive": ["sex"]}
    spec |= {"features": ["salary", "age"], "outcome": {"column": "hired", "favorable": "yes"}}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    dataset, copies = embedded.api.upload(hiring(200)), tmp_path / "copies.csv"
    embedded.command("run", tmp_path / "spec.json", "--dataset", dataset, "-o", copies, check=True)
    assert pl.read_csv(copies)["salary"].count() == 400
