"""Find what is wrong with a measured run. This only reads, so it needs no lease."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from cluster.run.rows import Row
from cluster.store import Store
from imglean.audit.findings import KINDS, Audit, Finding, counted
from imglean.dataset.kinds import read_kinds
from imglean.dataset.splits import protection_of
from imglean.models.base import Models
from imglean.stages.filters import meaning_of
from imglean.stages.filters.duplicates import best_of
from imglean.stages.phrases import stored_names
from imglean.stages.stored import stored_embeddings
from processing.auditing.evidence import Meanings
from processing.auditing.label_errors import judge_labels


def audit_rows(store: Store, models: Models, rows: Sequence[Row]) -> Audit:
    """Audit what `pictures.audited_rows` gave."""
    groups = _grouped((row for row in rows if not row["fault"]), lambda row: row["group"])
    label_findings, best_names = _label_findings(store, models, groups)
    findings = [
        *(found for group in groups for found in _copy_findings(group, best_names)),
        *label_findings,
        *(_broken(row) for row in rows if row["fault"]),
    ]
    findings.sort(key=lambda finding: list(KINDS).index(finding.kind))
    splits = Counter(row["split"] for row in rows if row["split"])
    return Audit(
        dataset=store.location,
        pictures=len(rows),
        names=len({row["name"] for row in rows} - {None}),
        splits={split: splits[split] for split in sorted(splits, key=protection_of)},
        findings=findings,
        remarks=list(_remarks(models, findings, splits)),
    )


def _copy_findings(group: list[Row], best_names: dict[str, str | None]) -> Iterator[Finding]:
    if len({row["split"] for row in group} - {None}) > 1:
        yield _with_keeper("leak", group)
    for copies in _grouped(group, lambda row: (row["split"], row["name"])):
        if len(copies) > 1:
            yield _with_keeper("copy", copies)
    if len(names := _names_of(group)) > 1:
        best = best_names.get(group[0]["group"])
        named = [row for row in group if row["name"] is not None]
        yield _finding("conflict", named, suggested_name=best if best in names else None)


def _with_keeper(kind: str, copies: list[Row]) -> Finding:
    best = best_of(dict(enumerate(copies)))
    others = sorted(
        copies[:best] + copies[best + 1 :], key=lambda row: -protection_of(row["split"])
    )
    return _finding(kind, [copies[best], *others], keep=copies[best]["source"])


def _label_findings(
    store: Store, models: Models, groups: list[list[Row]]
) -> tuple[list[Finding], dict[str, str | None]]:
    """The wrong names and outliers, and the name that fits each disputed group best.

    Copies under one name are judged as one picture. Unnamed pictures are judged only if all are.
    """
    kinds, has_names = read_kinds(store), any(map(_names_of, groups))
    judged = [
        (copies, len(_names_of(group)) > 1)
        for group in groups
        for copies in _grouped(group, lambda row: row["name"])
        # A creator's works, or a place's views, need not look alike.
        if (name := copies[0]["name"]) not in kinds and (name is not None) == has_names
    ]
    embeddings = stored_embeddings(store, models, [copies[0] for copies, _ in judged])
    is_embedded = ~np.isnan(embeddings).any(axis=1) & bool(embeddings.size)
    if not (judged := [judged[place] for place in np.flatnonzero(is_embedded)]):
        return [], {}
    names = list(dict.fromkeys(copies[0]["name"] for copies, _ in judged))
    numbers = {name: number for number, name in enumerate(names)}
    verdicts = judge_labels(
        embeddings[is_embedded].astype(np.float32),
        np.array([numbers[copies[0]["name"]] for copies, _ in judged]),
        _meanings(store, models, names),
        np.array([is_disputed for _, is_disputed in judged]),
    )
    findings, best_names = [], {}
    for place in np.argsort(np.where(verdicts.is_wrong, -verdicts.margins, verdicts.typicality)):
        (copies, is_disputed), best = judged[place], names[verdicts.best[place]]
        if is_disputed:
            best_names[copies[0]["group"]] = best
        elif any(row["label"] == "accepted" for row in copies):
            continue
        elif verdicts.is_wrong[place]:
            margin = round(float(verdicts.margins[place]), 2)
            findings.append(_finding("wrong_name", copies, suggested_name=best, margin=margin))
        elif verdicts.is_outlier[place]:
            findings.append(_finding("outlier", copies))
    return findings, best_names


def _meanings(store: Store, models: Models, names: list[str]) -> Meanings | None:
    known = stored_names(store, models) if models.text else None
    if known is None or not known.concepts.keys() >= set(names):
        return None
    return Meanings([known.concepts[name] for name in names], known.terms)


def _broken(row: Row) -> Finding:
    detail = row["fault_detail"] or meaning_of(row["fault"])
    return _finding("broken", [row], reason=row["fault"], detail=detail)


def _remarks(models: Models, findings: list[Finding], splits: Counter[str]) -> Iterator[str]:
    leaks = (finding for finding in findings if finding.kind == "leak")
    leaked = Counter(
        split or "" for leak in leaks if "train" in leak.splits for split in leak.splits
    )
    for split in sorted(leaked.keys() & splits.keys() - {"train"}):
        yield (
            f"{leaked[split] / splits[split]:.1%} of {split} "
            f"({counted(leaked[split], 'picture')}) has a copy in train."
        )
    if not models.text:
        yield (
            f"The {models.name} models miss many wrong names and outliers, and doubt some right "
            "names. The default models do far better."
        )


def _finding(kind: str, rows: Sequence[Row], **facts: Any) -> Finding:
    sources, names, splits, ids = (
        [row[column] for row in rows] for column in ("source", "name", "split", "id")
    )
    return Finding(kind, sources, names, splits, ids, **facts)


def _names_of(rows: list[Row]) -> set[str]:
    return {row["name"] for row in rows} - {None}


def _grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row["source"], row["name"] or "")):
        groups[key(row)].append(row)
    return list(groups.values())
