from dataclasses import replace

import pytest

from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.datasets.provenance import KEY, record_training, trained_on
from tests.sw.datasets.scenes import write_folder
from tests.sw.helpers import small_model


def test_a_name_in_any_script_is_known_again(tmp_path):
    dataset = open_dataset(write_folder(tmp_path / "Straße 道路"))
    model = replace(small_model(), provenance=record_training([dataset], None))
    assert trained_on(model) == {"Straße 道路 train"}
    assert record_training([dataset], model) == model.provenance


@pytest.mark.parametrize("text", ["my own words", "7", "[[]]"])
def test_a_record_of_another_form_names_nothing(text):
    assert trained_on(replace(small_model(), provenance={KEY: text})) == set()
