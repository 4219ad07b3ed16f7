import pytest

from tests.linkage.io.fuzzing import KINDS, fuzz


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_a_mutated_file_gives_a_result_or_an_input_error(tmp_path, kind):
    assert 0 < fuzz(kind, tmp_path, 100) < 100
