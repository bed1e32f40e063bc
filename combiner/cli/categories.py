"""Compare a new table's categories with those that a model was fitted on."""

from collections import Counter, defaultdict

import pandas as pd

from combiner.cli.schema import Schema
from combiner.cli.terminal import note
from combiner.text import loosely


class Categories:
    """Brings text to the spellings that a model knows, and counts what it has never seen."""

    def __init__(self, schema: Schema) -> None:
        self.known = schema.categories
        self.new_rows: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    def respell(self, X: pd.DataFrame) -> pd.DataFrame:
        for name, known in self.known.items():
            is_new = X[name].notna() & ~X[name].isin(known)
            if not is_new.any():
                continue
            spellings = defaultdict(list)
            for value in known:
                spellings[loosely(value)].append(value)
            matches = {value: spellings[loosely(value)] for value in X.loc[is_new, name].unique()}
            mended = {value: found[0] for value, found in matches.items() if len(found) == 1}
            X[name] = X[name].where(~X[name].isin(mended), X[name].map(mended))
            if len(new := X.loc[is_new & ~X[name].isin(known), name]):
                self.new_rows[name] += len(new)
                self.examples.setdefault(name, new.iloc[0])
        return X

    def report(self) -> None:
        for name, count in self.new_rows.items():
            note(
                f"Note: Column {name!r} has categories that the model has not seen, such as "
                f"{self.examples[name][:40]!r}, in {count:,} row(s)."
            )
