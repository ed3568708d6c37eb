"""patch_cnn's dense pass against the paper's way."""

import time
import timeit

import torch
from common import report

import zoo

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    network, image = zoo.create_model("patch_cnn").network.eval(), torch.rand(1, 3, 120, 120)
    dense = min(timeit.repeat(lambda: network(image), number=1, repeat=5))
    rows = network.prepare(image).unfold(2, 51, 1).unfold(3, 51, 1)[0].permute(1, 2, 0, 3, 4)
    start = time.perf_counter()
    # Batches of 20 keep the activations small; larger ones are slower on a CPU.
    batches = (batch.contiguous(memory_format=torch.channels_last) for row in rows for batch in row.split(20))
    logits = torch.cat([network.classify(batch) for batch in batches])
    literal = time.perf_counter() - start
    difference = (logits.view(120, 120, 2).permute(2, 0, 1) - network(image)[0]).abs().max().item()
    results = {"dense_seconds": dense, "per_patch_seconds": literal, "ratio": literal / dense}
    report("patch_cnn", results | {"largest_logit_difference": difference})
