import os

import pytest

import graftwood as gw


def test_a_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "model.gw"
    path.write_text("precious")
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("this user may write to any file")
    with pytest.raises(PermissionError):
        gw.save(gw.DecisionTreeRegressor(), path)
    assert path.read_text() == "precious"
