import pytest
import torch

from tests.support import SMALL
from zoo.models.factory import build


@pytest.mark.parametrize("name", ["unet_baseline", "onh_net"])
@pytest.mark.parametrize(("device", "channels_last"), [("cpu", True), ("meta", False)])  # meta stands in for MPS.
def test_channels_last_is_kept_to_the_devices_where_it_is_sound(name, device, channels_last):
    model, reordered = build(name, SMALL[name]).to(device), []
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.register_forward_pre_hook(lambda _, given: reordered.append(not given[0].is_contiguous()))
    images = torch.zeros(2, 3, model.contract.size, model.contract.size, device=device)
    model(images.contiguous(memory_format=torch.channels_last))
    assert reordered and any(reordered) is channels_last
    assert any(not parameter.is_contiguous() for parameter in model.parameters()) is channels_last
