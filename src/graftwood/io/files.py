"""Save and load models."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from graftwood.causal import CausalForest
from graftwood.codec.archive import Reader, reading
from graftwood.estimators import gradient, quantile, random_forests, trees
from graftwood.estimators.pickling import check_readable, decode_model, encode_model
from graftwood.survival import RandomSurvivalForest, SurvivalTree

ESTIMATORS = {
    cls.__name__: cls
    for cls in (
        trees.DecisionTreeClassifier,
        trees.DecisionTreeRegressor,
        trees.ExtraTreeClassifier,
        trees.ExtraTreeRegressor,
        random_forests.RandomForestClassifier,
        random_forests.RandomForestRegressor,
        random_forests.ExtraTreesClassifier,
        random_forests.ExtraTreesRegressor,
        quantile.QuantileTreeRegressor,
        quantile.QuantileForestRegressor,
        gradient.GradientTreeRegressor,
        gradient.GradientForestRegressor,
        SurvivalTree,
        RandomSurvivalForest,
        CausalForest,
    )
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file that this and every later release can load.

    If this fails or is interrupted, an existing file stays as it was. The file holds no code: of
    your own criteria, leaves and functions, it keeps the names and parameters.

    Parameters
    ----------
    model : estimator
        One of graftwood's, fitted or not. For a subclass or a pipeline, use `pickle`.
    path : str or path
        The file to write. By convention its name ends in ".gw".

    Examples
    --------
    >>> import graftwood
    >>> tree = graftwood.DecisionTreeRegressor().fit([[0], [1]], [3, 5])
    >>> graftwood.save(tree, "tree.gw")
    """
    if type(model) not in ESTIMATORS.values():
        raise TypeError(
            f"save takes one of graftwood's estimators, then a path; got {type(model).__name__}. "
            "For a subclass or a pipeline, use pickle."
        )
    content, unheld = encode_model(model)
    if "classes" in unheld:
        kinds = sorted({type(label).__name__ for labels in unheld["classes"] for label in labels})
        raise TypeError(
            f"A model file cannot hold labels of type {', '.join(kinds)}. Fit on strings or "
            "numbers, or use pickle."
        )
    check_readable(type(model), content)
    _write_atomically(Path(path).resolve(), content)


def load(path: str | os.PathLike[str], **parameters: Any) -> Any:
    """Read a model that `save` wrote. No code in the file is run, and nothing is imported.

    Parameters
    ----------
    path : str or path
        The file to read.
    **parameters
        Values to use in place of the saved parameters. A model with a leaf of your own needs
        `leaf`. Your own `criterion` is needed only to fit the model again.

    Returns
    -------
    estimator

    Raises
    ------
    ModelFileError
        If the file is not a model, is damaged, or needs a newer release.

    Examples
    --------
    >>> import graftwood
    >>> graftwood.save(graftwood.DecisionTreeRegressor().fit([[0], [1]], [3, 5]), "tree.gw")
    >>> graftwood.load("tree.gw").predict([[1]])
    array([5.])
    """
    content = Path(path).read_bytes()
    with reading():
        reader = Reader(content)
        cls = ESTIMATORS[reader.header["estimator"]]
    return decode_model(cls, reader, parameters)


def _write_atomically(path: Path, content: bytes) -> None:
    """Write next to `path` and rename, so that nobody ever sees half a file."""
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot save to {str(path)!r}, which is not a regular file.")
    if path.exists():
        path.open("ab").close()  # renaming would ignore that the file is read-only
    # A temporary file would be private; one in a temporary folder gets the usual permissions.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".graftwood-") as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
