import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.licences import parse_licence, permits, with_known_licence

CC = "https://creativecommons.org"
FILTERS = ("open", "commercial", "modify", "public-domain")


@pytest.mark.parametrize(
    ("text", "identifier"),
    [
        ("CC BY-NonCommercial 4.0", "CC BY-NC 4.0"),
        ("CC BY-NoDerivatives", "CC BY-ND"),
        ("Creative Commons Attribution 4.0", "CC BY 4.0"),
        ("Attribution-NonCommercial-NoDerivs License", "CC BY-NC-ND"),
        ("Attribution-Share Alike 3.0 United States (CC BY-SA 3.0 US)", "CC BY-SA 3.0 us"),
        ("CC-BY-SA-3.0-IGO", "CC BY-SA 3.0 igo"),
        ("CC_BY_NC_4_0", "CC BY-NC 4.0"),
        ("cc by v4.0", "CC BY 4.0"),
        ("http://creativecommons.org/licenses/by-nd/2.0/", "CC BY-ND 2.0"),
        ("creativecommons.org/licenses/by-sa/3.0/de/deed.en", "CC BY-SA 3.0 de"),
        (f"{CC}/licenses/by/4.0/legalcode", "CC BY 4.0"),
        (f"CC BY ({CC}/licenses/by/2.0/)", "CC BY 2.0"),
        (f"{CC}/publicdomain/zero/1.0/", "CC0 1.0"),
        ("CC0 1.0 Universal (CC0 1.0) Public Domain Dedication", "CC0 1.0"),
        ("CC0_1_0", "CC0 1.0"),
        ("PD-old-70", "Public domain"),
        ("United States Government Work", "US Government Work"),
        ("© All Rights Reserved", "All rights reserved"),
        ("GFDL 1.2", "GFDL"),
    ],
)
def test_each_spelling_gives_one_identifier(text, identifier):
    licence = parse_licence(text)
    assert licence.identifier == identifier
    assert parse_licence(identifier) == parse_licence(identifier, licence.url) == licence


@pytest.mark.parametrize(
    "text",
    [
        *(None, "", "Fair use", "PDF", "Not public domain", "Public domain in the US only"),
        *("CC BY 4.0, for research use", "Photo by CC", "CC BY-ND-SA", "CC", "CC BY 9.0"),
        "https://other.test/creativecommons.org/licenses/by/4.0/",
        f"Editorial use only, see {CC}/licenses/by/4.0/",
    ],
)
def test_anything_else_is_unknown_and_passes_no_filter(text):
    assert parse_licence(text) is None
    assert permits(text, "any") and not any(permits(text, wanted) for wanted in FILTERS)


@pytest.mark.parametrize(
    ("text", "url", "allowed"),
    [
        ("CC BY-NC-SA 4.0", None, {"open", "modify"}),
        ("CC BY-ND 2.0", None, {"open", "commercial"}),
        ("CC BY-SA 3.0 de", None, {"open", "commercial", "modify"}),
        ("Public domain", None, set(FILTERS)),
        ("All rights reserved", f"{CC}/licenses/by/4.0/", set()),
        ("CC BY", f"{CC}/licenses/by-nc/4.0/", {"open", "modify"}),
        ("CC BY-ND", f"{CC}/licenses/by-nc/4.0/", set()),
        (None, f"{CC}/licenses/by-nd/4.0/", {"open", "commercial"}),
    ],
)
def test_filters_follow_the_stricter_of_name_and_url(text, url, allowed):
    assert {wanted for wanted in FILTERS if permits(text, wanted, url)} == allowed


def test_a_row_gets_the_identifier_and_the_url():
    expected = {"licence": "CC BY-NC 4.0", "licence_url": f"{CC}/licenses/by-nc/4.0/"}
    assert with_known_licence({"licence": "CC BY-NonCommercial 4.0"}) == expected
    assert with_known_licence({"licence": expected["licence_url"]}) == expected
    assert with_known_licence({"licence": "Ask me"}) == {"licence": "Ask me"}


WORDS = ["CC", "BY", "4.0", "de", "Attribution", "public domain", "CC0", f"{CC}/licenses/by/4.0/"]


@given(st.lists(st.sampled_from(WORDS), max_size=5), st.integers(0, 5))
def test_a_stated_restriction_is_never_lost(words, place):
    for term, wanted in (("Non-Commercial", "commercial"), ("NoDerivs", "modify")):
        assert not permits(" ".join([*words[:place], term, *words[place:]]), wanted)
