"""A run on pictures in Chromium, behind a password. Its tests share a server."""

import json
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from adpu.runs import verdicts
from adpu.runs.folder import RunFolder
from adpu.workflows.audit import draw_sample
from tests.apps.browsing import give_name, go_to, served, settle, type_keys, visiting, wait_for_case

PASSWORD = "a password for the test"
NOTE = "![x](/from-markdown.png) <img src=/from-html.png> **not bold** :smile: =1+1"
ODD_ID = "<i>*7*</i>_![x](from-id.png)"


@pytest.fixture(scope="module")
def run(small_run, tmp_path_factory):
    run = shutil.copytree(small_run, tmp_path_factory.mktemp("browser") / "run")
    for name in ("participants.csv", "private/sources.json"):
        (run / name).write_text((run / name).read_text().replace("sub-003", ODD_ID))
    draw_sample(RunFolder(run), 8)
    return run


@pytest.fixture(scope="module")
def address(run):
    with served(run, ADPU_REVIEW_PASSWORD=PASSWORD) as (address, token):
        assert not token
        yield address


@pytest.fixture
def page(chromium, address):
    with visiting(chromium, address) as page:
        # A key can overtake the start of interception in an open page, so it is on throughout.
        page.route("**/verdict", lambda route: route.continue_())
        yield page


def log_in(page, address):
    page.goto(address)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")


def said_by(run, reviewer):
    return [one for one in verdicts.read_verdicts(run) if one.reviewer == reviewer]


def test_the_audit_needs_no_mouse_and_no_verdict_is_lost_or_misplaced(page, address, run):
    order = verdicts.load_design(run).order
    held = []
    page.route("**/scan?*", lambda route: held.append(route), times=1)
    log_in(page, f"{address}/audit")
    give_name(page, "A")
    expect(page.locator("#who")).to_have_text(order[0])
    type_keys(page, "d Enter")
    expect(page.locator("#said")).to_have_text("Not saved: wait until the scan is on screen.")
    expect(page.locator("#own canvas").first).to_be_hidden()
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()

    wait_for_case(page, order[0])
    type_keys(page, "d 3 2 o n")
    page.keyboard.type("duh 12")
    page.reload()
    wait_for_case(page, order[0])
    page.route("**/verdict", lambda route: route.abort(), times=1)
    type_keys(page, "Enter")
    expect(page.locator("#said")).to_contain_text(f"Your verdict on {order[0]} was not saved")
    type_keys(page, "Enter Enter")
    wait_for_case(page, order[1])
    type_keys(page, "u")
    page.get_by_role("button", name="Save verdict").dblclick()
    wait_for_case(page, order[2])
    type_keys(page, "ArrowLeft")
    wait_for_case(page, order[1])
    page.get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("You have answered 1 of 8.")).to_be_visible()
    for name in order[1:]:
        wait_for_case(page, name)
        type_keys(page, "h Enter")
    expect(page.get_by_text("You have finished the audit")).to_be_visible()
    expect(page.locator("#case")).to_have_count(0)

    words = [(order[1], "unsure"), (order[1], "withdrawn"), *((n, "healthy") for n in order[1:])]
    assert said_by(run, "A") == [
        verdicts.Verdict(order[0], "diseased", "A", True, "duh 12", "", 3, 2, True),
        *(verdicts.Verdict(name, word, "A", True) for name, word in words),
    ]


def test_a_review_from_the_rates_to_a_download(page, address, run, chromium):
    log_in(page, address)
    rows = page.get_by_role("table", name="Stages").locator("tbody tr")
    mild = json.loads((run / "summary.json").read_text())["stages"]["MildDemented"]
    expect(rows.last).to_contain_text(f"{mild['detected']} of {mild['n']}")
    give_name(page, "Reviewer B")
    expect(page.get_by_text("until you have answered for 8 more")).to_be_visible()

    go_to(page, "Cases")
    page.get_by_role("button", name="Show the worklist").click()
    people = pd.read_csv(run / "participants.csv").query("not diagnosed").participant
    order = people[~people.isin(verdicts.load_design(run).order)].tolist()
    wait_for_case(page, order[0])
    page.get_by_role("button", name="›", exact=True).click()
    wait_for_case(page, order[10])
    type_keys(page, "h Enter")
    wait_for_case(page, order[11])
    page.reload()
    wait_for_case(page, order[11])
    expect(page.get_by_text("11–20 of 22")).to_be_visible()
    expect(page.locator("#own")).to_have_attribute("data-layers", "map")
    expect(page.locator("#own small")).to_contain_text("Slice 3 of 4")
    type_keys(page, "ArrowDown")
    expect(page.locator("#own small")).to_contain_text("Slice 2 of 4")

    page.get_by_label("Find an ID").fill("*7*")
    page.keyboard.press("Enter")
    wait_for_case(page, ODD_ID)
    page.get_by_role("group", name=f"Reviewer B's verdict on {ODD_ID}").get_by_text("Dis").click()
    page.get_by_label("Note").fill(NOTE)
    page.get_by_role("button", name="Save verdict").click()
    cells = page.get_by_role("table", name="Verdicts").locator("td")
    expect(cells).to_contain_text(["diseased", "Reviewer B", NOTE])
    settle(page)
    page.get_by_role("button", name="Export the verdicts").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    exported = pd.read_csv(download.value.path(), keep_default_na=False)
    exported = exported[exported.reviewer == "Reviewer B"]
    assert exported[["participant", "note"]].values.tolist() == [[ODD_ID, NOTE], [order[10], ""]]

    scan = page.evaluate("performance.getEntries().find(e => e.name.includes('/scan?')).name")
    assert page.request.get(scan).ok
    with chromium.new_context() as not_logged_in:
        assert not_logged_in.request.get(scan).status == 401


def test_keys_land_on_the_right_field_person_and_reviewer(page, address, run):
    order, said = verdicts.load_design(run).order, page.locator("#said")
    log_in(page, f"{address}/audit?reviewer=A")  # as in a link that someone else has copied
    expect(page.get_by_text("Type your name above first")).to_be_visible()
    give_name(page, "C")
    wait_for_case(page, order[0])
    page.locator("[name=mta_right]").focus()
    type_keys(page, "1 Tab 3 4 d")
    expect(said).to_contain_text("Not saved yet")

    held = []
    page.route("**/verdict", lambda route: held.append(route), times=1)
    with page.expect_request("**/verdict"):
        type_keys(page, "Enter n")
    page.keyboard.type("had a")
    held[0].continue_()
    page.keyboard.type(" stroke", delay=60)
    wait_for_case(page, order[1])
    type_keys(page, "Escape h Enter")
    wait_for_case(page, order[2])
    assert said_by(run, "C") == [
        verdicts.Verdict(order[0], "diseased", "C", True, mta_right=1, mta_left=4),
        verdicts.Verdict(order[1], "healthy", "C", True, "had a stroke"),
    ]

    expect(said).to_contain_text(f"Saved: {order[1]} is healthy")
    give_name(page, "D")
    wait_for_case(page, order[0])
    expect(said).to_be_empty()
    go_to(page, "Training")
    page.go_back()
    page.reload()
    expect(page.locator("#subject")).to_have_text(f"D's verdict on {order[0]}")


def test_the_worklist_survives_another_reviewer_and_a_narrow_screen(page, address, run):
    page.set_viewport_size({"width": 768, "height": 1000})
    log_in(page, f"{address}/cases?show=Diagnosed&verdict=None+yet")
    give_name(page, "E")
    page.get_by_role("button", name="Show the worklist").click()
    judged = [one.participant for one in verdicts.read_verdicts(run)]  # by the tests so far
    people = pd.read_csv(run / "participants.csv").query("diagnosed")
    people = people[~people.participant.isin(judged)]
    first, second = people.nlargest(2, "score").participant
    wait_for_case(page, first)
    names = page.locator(".adpu.row span:first-child").filter(has_text="sub-")
    assert names.evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")
    verdicts.record_verdicts(run, [verdicts.Verdict(second, "unsure", "F", False)])
    type_keys(page, "ArrowRight")
    expect(page.locator(".adpu.row").filter(has_text=second)).to_have_count(0)
    wait_for_case(page, first)
    page.get_by_label("Find an ID").click()
    type_keys(page, "Escape u")
    expect(page.get_by_label("Unsure")).to_be_checked()
