import pandas as pd
import pytest

import bayescox as bc
from bayescox.data.design import build_design
from bayescox.data.extra_columns import fitted_columns


def test_a_table_in_another_order_is_noticed_by_its_dates():
    table = pd.DataFrame(
        {
            "admitted": pd.Timestamp("2020-01-01"),
            "left": pd.date_range("2020-02-01", periods=4),
            "status": ["dead", "alive", "dead", "dead"],
            "arm": list("abab"),
            "age": [50, 60, 70, 80],
        }
    )
    design = build_design('Surv(days(admitted, left), status == "dead") ~ arm', table)
    assert fitted_columns(design, table, ["age"])["age"].tolist() == [50, 60, 70, 80]
    with pytest.raises(bc.DataError, match="'left' in data is not what was fitted"):
        fitted_columns(design, table[::-1], ["age"])
