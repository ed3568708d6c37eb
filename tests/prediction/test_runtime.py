import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT
from zoo.packs.pack import GRAPH, TENSORS, Pack
from zoo.prediction.runtime import OnnxNetwork


@pytest.mark.parametrize("linked", [[TENSORS], [TENSORS, GRAPH]])
def test_a_packs_files_may_be_links_into_other_folders(linked):
    original, folder = Pack(ROOT / "zoo/packs/locator"), Path("pack")
    shutil.copytree(original.folder, folder)
    for number, name in enumerate(linked):  # As git-annex and DVC keep files.
        Path(str(number)).mkdir()
        (folder / name).symlink_to((folder / name).rename(f"{number}/blob").absolute())
    size = original.contract.size
    images = np.random.default_rng(0).random((1, 3, size, size), np.float32)
    np.testing.assert_array_equal(OnnxNetwork(Pack(folder).graph)(images), OnnxNetwork(original.graph)(images))
