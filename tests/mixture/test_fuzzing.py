import pytest

from tests.mixture.fuzzing import KINDS, fuzz


@pytest.mark.parametrize("kind", KINDS)
def test_a_mutated_file_gives_a_result_or_an_input_error(tmp_path, kind):
    count = 40 if kind == "workbook" else 100
    assert 0 < fuzz(kind, tmp_path, count) < count
