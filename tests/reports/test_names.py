"""Whatever is saved says what it is of, in words that its reader knows."""

from urllib.parse import unquote

import polars as pl
import pytest

from evenhand.analyses import KINDS
from evenhand.reports.names import file_name, tab_names
from evenhand.samples import hiring
from tests.reports.jobs import example
from tests.reports.pages import Page, sheets_of
from tests.support import specs


@pytest.mark.parametrize("kind", KINDS)
def test_the_page_and_the_workbook_have_the_title_and_the_files_name(kind):
    known = {"title": "<Spring> hiring", "names": {"data_example": "applicants.csv"}}
    job = example(kind).model_copy(update=known)
    sheets, names = sheets_of(job), {"<Spring> hiring", "applicants.csv"}
    assert names <= set(Page(job).texts) and names <= set(sheets["Summary"]["Text"])
    assert len({name.partition(" ")[2] for name in sheets}) == len(sheets)
    assert file_name(job, "html") == "Spring-hiring-applicants-2026-03-09.html"


def test_sheets_whose_titles_begin_alike_keep_what_tells_them_apart():
    ends = ("race", "sex", "race and sex together")
    titles = [f"{n} Adverse impact within strata, by {end}" for n, end in enumerate(ends, 9)]
    names = tab_names(["Summary", *titles])
    assert names[:3] == [
        "Summary",
        "9 Adverse impact within st…race",
        "10 Adverse impact within st…sex",
    ]
    assert names[3].endswith("together") and max(map(len, names)) == 31


@pytest.mark.parametrize(
    "title", ['../a\\b:"c"\r\nSet-Cookie: x', "汉" * 200, "\u202elmth.exe", "..."]
)
def test_any_title_gives_a_name_that_a_file_system_takes(title):
    name = file_name(example("forecast").model_copy(update={"title": title}), "xlsx")
    assert name[0].isalnum() and name.endswith("2026-03-09.xlsx") and len(name.encode()) < 200
    assert not set(name) & set('/\\:"\r\n\u202e')


def test_names_outlive_the_dataset_and_the_plan(embedded):
    api = embedded.api
    dataset = api.upload(hiring(600), name="Bewerbungen März.parquet")
    plan = api.run(specs.repair(dataset, name="named-plan"))["result"]["plan"]
    job = api.run({"kind": "transform", "dataset": dataset, "plan": plan})
    for path in (f"plans/{plan}", f"datasets/{dataset}"):
        api.delete(f"/v1/{path}").raise_for_status()
    page, book = (api.get(f"/v1/jobs/{job['id']}/{part}") for part in ("report", "tables"))
    for name in ("Bewerbungen März.parquet", "named-plan@1"):
        assert name in page.text and name in pl.read_excel(book.content)["Text"]
    assert plan not in page.text.partition("</header>")[0]
    for response, extension in ((page, "html"), (book, "xlsx")):
        assert unquote(response.headers["content-disposition"]).endswith(
            f"''transform-Bewerbungen-März-named-plan@1-{job['finished_at'][:10]}.{extension}"
        )
