import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from crawler.pages.pictures import find_pictures
from crawler.pages.variants import parse_source_set
from crawler.pages.visible import html_to_text, parse_html
from tests.support.sites import Answer


def pictures(html):
    return find_pictures(parse_html(html), URL("http://x.test/"))


def sources(html):
    found = (picture for picture in pictures(html) if "hint" not in picture)
    return [picture["source"].removeprefix("http://x.test/") for picture in found]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<img src="s.jpg" srcset="m.jpg 640w, l.jpg 1024w, xl.jpg 4000w">', "l.jpg"),
        ('<img src="s.jpg" width="200" srcset="s.jpg 1x,m.jpg 2x">', "m.jpg"),
        ('<img srcset="c_fill,w_300/a.jpg 300w, c_fill,w_900/a.jpg 900w">', "c_fill,w_900/a.jpg"),
        ('<picture><source srcset="big.webp 900w"><img src="small.jpg"></picture>', "big.webp"),
        ('<img src="wait.png" data-src="real.jpg" width="1" height="1">', "real.jpg"),
        ('<img src="data:image/gif;base64,R0lG" data-lazy-srcset="a.jpg 900w">', "a.jpg"),
        ('<img src="blank.gif"><noscript><img src="real.jpg"></noscript>', "real.jpg"),
        ('<img data-original="a.jpg"><noscript><img src="a.jpg"></noscript>', "a.jpg"),
        ('<meta property="og:image" content="/card.jpg">', "card.jpg"),
        ('<meta property="og:image" content="/a.jpg"><img src="a-300x200.jpg">', "a.jpg"),
        ('<a href="full.jpg"><img src="thumb.jpg" width="40"></a>', "full.jpg"),
        ('<a href="/wiki/File:A.jpg"><img src="t/250px-A.jpg"></a>', "t/250px-A.jpg"),
        ('<img src="wait.png" data-src="fidget-spinner.jpg" width="800">', "fidget-spinner.jpg"),
        ('<img srcset="icons/virgin.jpg 900w" class="icon">', "icons/virgin.jpg"),
        ("<div style=\"color: red; background-image:url('a.jpg')\"></div>", "a.jpg"),
        (
            '<p style="background: linear-gradient(red, blue), url(&quot;a (1).jpg&quot;)">',
            "a%20(1).jpg",
        ),
        ('<a href="/p" style="background: #eee url(a.jpg) center / cover">x</a>', "a.jpg"),
        ('<div data-bg="a.jpg" style="background: url(wait.png)"><p data-bg="dark">', "a.jpg"),
        (
            '<meta name="generator" content="MediaWiki 1"><meta property="og:image" content="o.jpg"><img src="a.jpg">',
            "a.jpg",
        ),
        ('<img src="a.jpg?utm_source=x"><img src="a.jpg#top">', "a.jpg"),
    ],
)
def test_each_picture_is_taken_once_at_a_suitable_size(html, expected):
    assert sources(html) == [expected]


def test_distinct_pictures_stay_apart():
    addresses = ["p?id=1", "p?id=2", "a/1.jpg", "b/1.jpg", "iconic-chair.jpg", "race-track.jpg"]
    assert sources("".join(f'<img src="{address}">' for address in addresses)) == addresses


def test_icons_stand_ins_and_trackers_are_left():
    assert not sources(
        '<img src="a.png" width="16" height="16"><img src="site-logo.png"><img src="b.svg">'
        '<img src="c.png" class="avatar"><img src="t?id=1" width="1" height="1"><img src="">'
        '<noscript><img src="//stats.example/p?c=2"></noscript><img src="{{ url }}">'
        '<img src="d" style="display:none"><img src="javascript:alert(1)"><img src="spacer.gif">'
    )


def test_lazy_pictures_that_share_a_placeholder_or_a_zoom_icon_stay_apart():
    for markup in (
        '<img src="wait.png" data-src="{}">',
        '<a href="{}"><img src="icons/zoom.png"></a>',
    ):
        assert sources("".join(map(markup.format, ["a.jpg", "b.jpg"]))) == ["a.jpg", "b.jpg"]


HINTED = ["fidget-spinner", "icons/saint", "logo-mug", "ads/sofa", "plank-120x40", "jeep-4x4"]


@pytest.mark.parametrize(
    ("name", "attributes", "downloaded"),
    [
        ("chair", 'width="800" height="600"', HINTED),
        ("chair", 'alt="Two chairs"', HINTED),
        ("religious icon", "", ["icons/saint"]),
        ("sofa", "", ["ads/sofa"]),
    ],
)
def test_a_name_or_a_size_outranks_a_hint_and_every_picture_has_a_row(
    site, crawls, name, attributes, downloaded
):
    site.routes = {"/": "".join(f'<img src="{path}.jpg" {attributes}>' for path in HINTED)}
    rows = crawls.harvest(name, seeds=[site.url])
    assert set(rows) == {f"{site.url}/{path}.jpg" for path in HINTED}
    assert sorted(seen.path[1:-4] for seen in site.asked()) == sorted(downloaded)
    assert all("icon or a logo" in row["detail"] for row in rows.values() if not row["id"])
    assert crawls.harvest(name, seeds=[site.url]) == rows


def test_linked_data_gives_pictures_with_their_credits_but_no_logos():
    photo = {
        "@type": "ImageObject",
        "contentUrl": "b.jpg",
        "creator": {"name": "Studio"},
        "license": "CC0",
    }
    product = {"name": "Stool", "image": ["a.jpg"], "brand": {"image": "no.jpg"}}
    site = {"@type": "Organization", "image": "no.jpg"}
    script = json.dumps({"@graph": [product, photo, site]})
    first, second = pictures(
        f'<script type="application/ld+json">{script}</script><script type="application/ld+json">{{</script>'
    )
    assert (first["title"], second["author"], second["licence"]) == ("Stool", "Studio", "CC0")


def test_context_is_ten_and_then_forty_visible_words_on_either_side():
    before, after = (" ".join(f"{side}{n}" for n in range(60)) for side in "ba")
    unseen = '<script>js</script><style>css</style><p hidden>no</p><i style="display: none">no</i><!-- no -->'
    [found] = pictures(
        f'<title>no</title><p>{before}</p>{unseen}<img src="x.jpg" alt="A" title="T">{unseen}{after}'
    )
    assert found["context10"].split() == before.split()[50:] + after.split()[:10]
    assert found["contextR"].split() == before.split()[10:50] + after.split()[10:50]
    assert (found["alt"], found["image_title"]) == ("A", "T")


def test_captions_belong_to_their_own_picture():
    found = pictures(
        '<figure><a href="/p"><img src="a.jpg"></a><figcaption>An <b>arm</b>chair</figcaption></figure>'
        '<div><img src="b.jpg"><p class="wp-caption-text">A stool</p></div><p><img src="c.jpg"></p>'
    )
    assert [picture.get("caption") for picture in found] == ["An armchair", "A stool", None]


@pytest.mark.parametrize(
    ("encoding", "word", "declared"),
    [("shift_jis", "椅子", "meta"), ("cp1251", "стул", "header"), ("utf-16", "chaise é", "mark")],
)
def test_encodings_and_base(site, crawls, encoding, word, declared):
    meta = f'<meta charset="{encoding}">' * (declared == "meta")
    html = f'{meta}<title>{word}</title><base href="/pics/"><img src="a.jpg" alt="{word}">'
    kind = "text/html" + f"; charset={encoding}" * (declared == "header")
    site.routes = {"/": Answer(html.encode(encoding), headers={"Content-Type": kind})}
    row = crawls.harvest("chair", seeds=[site.url])[f"{site.url}/pics/a.jpg"]
    assert [row[key] for key in ("alt", "page_title", "file_dir", "file_name")] == [
        word,
        word,
        "/pics",
        "a.jpg",
    ]


@given(
    st.lists(
        st.tuples(
            st.from_regex(r"[a-z/]([a-z,_]*[a-z])?", fullmatch=True),
            st.sampled_from(["", "2x", "640w"]),
        ),
        max_size=5,
    )
)
def test_source_sets_round_trip(entries):
    assert parse_source_set(", ".join(" ".join(entry).strip() for entry in entries)) == entries


FRAGMENTS = [
    "<img ",
    "<a ",
    "href=",
    "style=background:url(",
    "data-bg=",
    "src=",
    "srcset=",
    "width=",
    "<picture>",
    "<figure>",
    ">",
    '"',
    "//[",
    "a.jpg ",
    "9e9w,",
    "\0",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=40).map("".join))
def test_any_markup_gives_only_web_urls(html):
    assert all(
        found["source"].startswith(("http://", "https://")) for found in pictures(f"<p>{html}")
    )
    assert isinstance(html_to_text(html), str)


def test_a_source_set_of_commas_ends():
    assert parse_source_set("a.jpg 1x" + "," * 50_000) == [("a.jpg", "1x")]
