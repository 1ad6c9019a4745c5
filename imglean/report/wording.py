"""Plain sentences for the values in a row, shared by the report and the review page."""

from cluster.run.rows import Row

_FLAWS = {
    "no object found": "No object was found.",
    "other object": "The outlined object does not look like what the name means.",
    "small": "The object is too small to outline well.",
    "cut off": "The object is cut off by the edge of the picture.",
    "box": "The outline is a rectangle, so it is probably a frame or a margin.",
    "blob": "The object has no clear edge.",
    "fragment": "The object fell into several pieces.",
    "merged": "The outline may hold several objects that could not be told apart.",
    "overlapped": "Another object hides a part of it.",
    "ragged": "The outline is too ragged to trust.",
}


def title_of(row: Row) -> str:
    return str(row["title"] or row.get("alt") or row["file_name"] or row["source"])


def flaw_meaning(flaw: str | None) -> str:
    """Explain why a picture has no outline that is fit to cluster."""
    return _FLAWS.get(flaw or "no object found", f"The outline is doubtful ({flaw}).")


def evidence(row: Row, typicality: float | None) -> list[str]:
    """Describe what the models found in a picture, one sentence for each measure.

    `typicality` is the share of its name's pictures that have a lower `visual_score`.
    """
    sentences = []
    if (score := row["score"]) is not None:
        likelihood = "over 99%" if score > 0.99 else "under 1%" if score < 0.01 else f"{score:.0%}"
        sentences.append(f"It is {likelihood} likely to show this name.")
    if other := row["suggested_name"]:
        sentences.append(f"It looks more like “{other}”.")
    if typicality is not None and not 0.25 < typicality < 0.75:
        end = "best" if typicality > 0.5 else "least"
        sentences.append(f"By appearance alone, it is among those that fit the name {end}.")
    if (text := row["text_score"]) is not None:
        sentences.append(
            f"Its title and page text {'point' if text > 0 else 'do not point'} to the name."
        )
    if (drawing := row["drawing"]) is not None and drawing > 0.25:
        sentences.append(f"It is {drawing:.0%} likely to be a drawing.")
    if row["has_outline"]:
        cluster = "no cluster" if row["cluster"] is None else f"cluster {row['cluster']}"
        sentences.append(f"Its outline is in {cluster}.")
    elif row["has_outline"] is not None:
        sentences.append(flaw_meaning(row["outline_flaw"]))
    return sentences
