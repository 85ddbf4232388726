"""Whose follow-up each row is part of."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescox.data.cohort import Cohort
from bayescox.errors import DataError, listing, warn


class Subjects(NamedTuple):
    """`code` gives each row's subject, which stands for `copies` identical people.

    The `labels` are the values of `id`, or else the table's index.
    """

    code: np.ndarray
    labels: pd.Index
    copies: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> "Subjects":
        weights = cohort.weights.astype(np.int64)
        if cohort.subject is None:
            if cohort.guess_split():
                warn(
                    "Rows that start late start where a censored row ends, yet without id= "
                    "each row counts as a subject. If subjects have several rows, fit with id=."
                )
            return cls(np.arange(cohort.n), cohort.frame.index, weights)
        _, first = np.unique(cohort.subject, return_index=True)
        labels = cohort.subject_labels
        if (changes := weights != weights[first][cohort.subject]).any():
            raise DataError(
                f"The weights in {cohort.weights_column!r} change between the rows of "
                f"{cohort.id_column!r} {listing(labels[np.unique(cohort.subject[changes])])}, so "
                "they are not numbers of identical subjects. Give each subject one weight."
            )
        return cls(cohort.subject, labels, weights[first])
