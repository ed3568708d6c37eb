import pytest

from tests.support import imported_by
from zoo.cli import COMMANDS

HEAVY = {"torch", "lightning"}


@pytest.mark.parametrize("command", [[], ["list"], *([name, "--help"] for name in COMMANDS)], ids=" ".join)
def test_help_and_list_import_no_torch(command):
    imported = imported_by(*command)
    assert "zoo" in imported
    assert not imported & HEAVY


def test_score_imports_no_torch(eyes):
    assert not imported_by("score", eyes / "masks", eyes / "masks") & HEAVY


def test_list_shows_models_data_sets_and_recipes(zoo):
    assert {"gl_net", "patch_cnn", "unet_baseline", "drishti_gs", "gl_net_paper"} <= set(zoo("list").out.split())


def test_a_mistyped_command_suggests_the_nearest(zoo):
    assert "Did you mean 'predict'?" in zoo("predcit", status=2).err
