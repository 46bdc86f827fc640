"""Folds for cross-validation."""

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError

Split = tuple[np.ndarray, np.ndarray]  # The samples to train on, and those held out.


def class_sizes(labels: np.ndarray, subjects: np.ndarray | None) -> np.ndarray:
    """The subjects in each class: the controls and the cases, or those of each class number."""
    units = np.arange(len(labels)) if subjects is None else subjects
    count = max(int(labels.max(initial=0)) + 1, 2)
    return np.array([len(np.unique(units[labels == label])) for label in range(count)])


def check_folds(is_case: np.ndarray, subjects: np.ndarray | None, folds: int) -> None:
    if (fewest := class_sizes(is_case, subjects).min()) < folds:
        unit = "samples" if subjects is None else "subjects"
        remedy = "Lower `folds`." if fewest >= 2 else "More are needed."
        raise InputError(
            f"{folds} folds need as many {unit} in each class, but one class has {fewest}. {remedy}"
        )


def stratified_folds(
    is_case: np.ndarray, subjects: np.ndarray | None, folds: int, seed: int
) -> list[Split]:
    """Folds that share out both classes evenly and keep each subject's samples together."""
    check_folds(is_case, subjects, folds)
    return draw_folds(is_case, subjects, folds, seed)


def draw_folds(
    labels: np.ndarray, subjects: np.ndarray | None, folds: int, seed: int
) -> list[Split]:
    """The same for any classes and without the check, so a small one is absent from some folds."""
    if subjects is not None:
        from sklearn.model_selection import StratifiedGroupKFold

        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        return list(splitter.split(labels, labels, subjects))
    # The folds of scikit-learn's StratifiedKFold, whose import takes as long as a small analysis.
    classes, rng = pd.factorize(labels)[0], np.random.RandomState(seed)
    dealt, owners = np.arange(len(labels)) % folds, np.sort(classes)
    of_samples = np.empty(len(labels), int)
    for own in np.unique(classes):
        of_samples[classes == own] = rng.permutation(np.sort(dealt[owners == own]))
    return [
        (np.flatnonzero(of_samples != f), np.flatnonzero(of_samples == f)) for f in range(folds)
    ]


def shuffled_labels(
    labels: np.ndarray, subjects: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Labels under the null. Subjects of one class swap theirs whole; others shuffle their own."""
    return label_shuffles(labels, subjects, 1, rng)[0]


def label_shuffles(
    labels: np.ndarray,
    subjects: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
    keep_sizes: bool = False,
) -> np.ndarray:
    """(count, samples): that many at once, of booleans or of class numbers.

    With `keep_sizes` only subjects with as many samples swap, so that every class keeps its size.
    That suits a statistic that depends on those sizes, and leaves fewer distinct shuffles.
    """

    def shuffles(values: np.ndarray) -> np.ndarray:
        return rng.permuted(np.tile(values, (count, 1)), axis=1)

    if subjects is None:
        return shuffles(labels)
    _, first, subjects, sizes = np.unique(subjects, True, True, True)
    is_mixed = np.bincount(subjects, labels != labels[first][subjects]) > 0
    strata = sizes if keep_sizes else np.zeros_like(sizes)
    of_subjects = np.tile(labels[first], (count, 1))
    for stratum in np.unique(strata):
        alike = ~is_mixed & (strata == stratum)
        of_subjects[:, alike] = shuffles(labels[first][alike])
    shuffled = of_subjects.take(subjects, axis=1)
    for subject in np.flatnonzero(is_mixed):
        shuffled[:, subjects == subject] = shuffles(labels[subjects == subject])
    return shuffled
