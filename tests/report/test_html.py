import base64
import hashlib
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pytest

from restow.model.objects import Ref
from restow.model.result import Change, Notice, Outcome, Preview, Result, Summary
from restow.report.html import render
from support.runs import invoke

PREVIEW = Preview("drill", "nightly", {"Context": "dr", "Mode": "dry run"}, 1200, 3, 2)


class Parser(HTMLParser):
    """Builds a tree, and fails on a tag that is closed out of turn."""

    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag in ("meta", "input"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def parse(html):
    assert html.lstrip().startswith("<!DOCTYPE html>")
    parser = Parser()
    parser.feed(html)
    return parser.tree.close()


def page_of(*results, preview=PREVIEW, **fields):
    return parse(render(Summary(preview, list(results), **fields)))


def texts(page, path):
    return [" ".join("".join(node.itertext()).split()) for node in page.iterfind(f".//{path}")]


def result(name="web", outcome=Outcome.CREATED, **fields):
    return Result("pods", "shop", name, outcome, **fields)


def failure(name, reason="invalid"):
    return result(name, Outcome.FAILED, reason=reason, message=f"{name} is refused")


def changed(before, after):
    return page_of(result(changes=(Change("rules", "/data/x", before, after),)))


def page_full_of(text):
    notice, ref = Notice(text, text), Ref(text, text, text)
    extras = {"destination": ref, "made": (ref,), "changes": (Change(text, text, text, {text: [text]}),)}
    return page_of(
        Result(*ref, Outcome.FAILED, text, text, (notice,), **extras),
        preview=Preview(text, text, {text: text}, 1, 0, 1),
        warnings=[notice],
        remarks=[text],
        fatal_warnings=[text],
    )


def test_the_page_opens_with_the_facts_and_totals():
    page = page_of(result("a"), result("b"), result("c", Outcome.EXCLUDED), failure("d"))
    assert texts(page, "dl[@id='facts']") == [
        "Backup nightly Restore drill Context dr Mode dry run "
        "Items 1,200 selected in 2 namespaces, 3 excluded"
    ]
    assert texts(page, "dl[@id='totals']/div") == ["failed 1", "created 2", "excluded 1"]


@pytest.mark.parametrize(
    ("results", "fields", "verdict"),
    [
        ([], {}, "Complete"),
        ([result()], {}, "Complete"),
        ([failure("a"), failure("b")], {}, "Incomplete: 2 objects affected"),
        ([result()], {"fatal_warnings": ["pruned"]}, "Failed on the warnings pruned, as --fail-on asks"),
        ([failure("a", "interrupted")], {"interrupted": True}, "Interrupted"),
    ],
)
def test_the_headline_says_how_the_run_ended(results, fields, verdict):
    assert texts(page_of(*results, **fields), "h1") == [verdict]


def test_failures_come_first_and_are_grouped_by_cause():
    warned = result("a", warnings=(Notice("pruned", "a field is lost"),))
    page = page_of(warned, failure("b", "denied"), failure("d"), failure("c"))
    assert texts(page, "h2") == ["What is missing", "Warnings", "All items"]
    assert texts(page, "*[@id='failures']/div") == [
        "invalid 2 pods/shop/c c is refused pods/shop/d d is refused",
        "denied 1 pods/shop/b b is refused",
    ]
    assert texts(page, "*[@id='warnings']/div") == ["pruned 1 pods/shop/a a field is lost"]
    assert texts(page, "*[@id='list']//b") == ["b", "c", "d", "a"]


def test_each_warning_and_remark_of_the_run_is_told_once():
    early, late = Notice("early", "before"), Notice("late", "after")
    preview = Preview("", "nightly", {}, 0, 0, 0, (early,))
    page = page_of(preview=preview, warnings=[early, late], remarks=["Undo with x"])
    assert texts(page, "*[@id='notes']//li") == [
        "warning: early before",
        "warning: late after",
        "Undo with x",
    ]


def test_an_item_tells_where_it_went_and_what_was_made_for_it():
    page = page_of(result(destination=Ref("pods", "dr", "web"), made=(Ref("namespaces", "", "dr"),)))
    assert texts(page, "*[@id='list']//li") == [
        "created pods/shop/web Destination: pods/dr/web Made for it: namespaces/dr"
    ]


def test_changes_are_in_a_shut_fold_under_their_authors():
    changes = (
        Change("rules", "/a", 0, False),
        Change("rules", "/b", None, ""),
        Change("live", "/c", 2**63, None),
    )
    fold = page_of(result(changes=changes)).find(".//li/details")
    assert "open" not in fold.attrib
    assert texts(fold, "summary") == ["3 changes"]
    assert [heading.split(" (")[0] for heading in texts(fold, "h3")] == ["rules", "The live object"]
    assert texts(fold, "del") == ["0", "9223372036854775808"]
    assert texts(fold, "ins") == ["false", '""']


@pytest.mark.parametrize(
    "text", ["</script><script>x()</script>", "</title></style><img src=x>", "'><!--", "&lt; {{ 1 + 1 }}"]
)
def test_markup_anywhere_stays_text(text):
    page, plain = page_full_of(text), page_full_of("PLAIN")
    assert [(n.tag, n.attrib) for n in page.iter()] == [(n.tag, n.attrib) for n in plain.iter()]
    assert texts(page, "main") == [main.replace("PLAIN", text) for main in texts(plain, "main")]


@pytest.mark.parametrize(
    "char", "\x00\r\x1b\x7f\x85\u061c\u200b\u200f\u2028\u202e\u2066\ufeff\ud800", ids=ascii
)
def test_control_and_direction_characters_are_spelt_out(char):
    page = page_full_of(f"é{char}本")
    assert char not in "".join(page.itertext())
    assert texts(page, "*[@id='list']//b") == [f"é{ascii(char)[1:-1]}本"]


def test_long_text_is_cut_with_a_note():
    assert texts(changed(None, "x" * 5000), "ins") == ['"' + "x" * 599 + "… [4,402 characters cut]"]
    page = page_of(result(message="<" * 2001))
    assert texts(page, "li/p")[-1] == "<" * 2000 + "… [1 character cut]"


def test_a_cut_value_still_shows_the_difference():
    page = changed("x" * 5000 + "prod", "x" * 5000 + "stage")
    assert texts(page, "del") == ["[4,941 characters cut] …" + "x" * 60 + 'prod"']
    assert texts(page, "ins") == ["[4,941 characters cut] …" + "x" * 60 + 'stage"']


def test_changes_beyond_the_limit_are_counted():
    page = page_of(result(changes=tuple(Change("rules", f"/{n}", None, n) for n in range(250))))
    assert len(texts(page, "ins")) == 200
    assert texts(page, "details/p") == ["And 50 more; --diff shows them all."]


def test_a_long_run_is_all_there_without_the_script():
    names = [f"{n:04}" for n in range(1100)]
    page = page_of(*map(failure, names))
    assert texts(page, "*[@id='failures']//b") == texts(page, "*[@id='list']//b") == names
    assert texts(page, "*[@id='list']/details/summary") == [
        "501 to 1,000 of 1,100",
        "1,001 to 1,100 of 1,100",
    ]
    assert [node.get("id") for node in page.iter() if "hidden" in node.attrib] == ["filter", "more"]


def test_the_filter_has_a_toggle_for_each_outcome():
    page = page_of(*(result(outcome.value, outcome) for outcome in Outcome))
    toggles = [box.get("value") for box in page.iterfind(".//label/input")]
    assert toggles == [row.get("data-outcome") for row in page.iterfind(".//li[@data-outcome]")]
    assert sorted(toggles) == sorted(Outcome)


def test_the_policy_admits_the_pages_own_style_and_script_and_nothing_else():
    page = page_full_of("https://example.test/")
    style, script = (
        base64.b64encode(hashlib.sha256(page.find(f".//{tag}").text.encode()).digest()).decode()
        for tag in ("style", "script")
    )
    assert page.find("head/meta[@http-equiv='Content-Security-Policy']").get("content") == (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "base-uri 'none'; form-action 'none'"
    )
    assert not [key for node in page.iter() for key in node.attrib if re.match("src|style|on", key)]
    assert {node.get("href") for node in page.iterfind(".//*[@href]")} <= {
        f"#{node.get('id')}" for node in page.iter("section")
    }


def test_the_command_writes_a_report_without_secret_values(backup_of, tmp_path):
    value = base64.b64encode(b"swordfish").decode()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"key": value}}
    rules, report = tmp_path / "rules.yaml", tmp_path / "drill.html"
    rules.write_text(
        "version: v1\nresourceModifierRules:\n- conditions: {groupResource: secrets}\n"
        "  patches: [{operation: copy, from: /data/key, path: /data/copy}]\n"
    )
    done = invoke("transform", backup_of([secret]), "-o", "-", "--rules", rules, "--report", report)
    assert done.returncode == 0, done.stderr
    html = report.read_text(encoding="utf-8")
    assert '/data/copy "(hidden)"' in texts(parse(html), "div[@class='change']")
    assert value not in html
    assert "swordfish" not in html
