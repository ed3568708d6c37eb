"""Batch statistics shared between GPUs."""

from lightning.pytorch.plugins import TorchSyncBatchNorm
from timm.layers import convert_sync_batchnorm
from torch import nn


class SyncBatchNorm(TorchSyncBatchNorm):
    """timm keeps activations inside its normalisation layers, and torch's own conversion would drop them."""

    def apply(self, model: nn.Module) -> nn.Module:
        layers = model.named_modules(remove_duplicate=False)
        self._originals = {name: layer for name, layer in layers if isinstance(layer, nn.modules.batchnorm._BatchNorm)}
        return convert_sync_batchnorm(model)

    def revert(self, model: nn.Module) -> nn.Module:
        for name, original in getattr(self, "_originals", {}).items():
            synced = model.get_submodule(name)
            for key, tensor in (*synced.named_parameters(recurse=False), *synced.named_buffers(recurse=False)):
                setattr(original, key, tensor)
            model.set_submodule(name, original.train(synced.training))
        return model
