"""Small random PyTorch models, with what edgernn takes and some of what it must not."""

import random

import torch
from torch import nn
from torch.nn import functional as F


class RandomNet(nn.Module):
    """It takes (sequences, steps, 3). With `stateful`, it also takes and gives its cell's state.

    Odd seeds are exported with an open length, unless they are stateful.
    """

    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.random, self.parts = random.Random(seed), nn.ModuleList()
        self.stateful = self.random.random() < 0.4
        self.steps = self.pick(1, 1, 1, 4) if self.stateful else self.pick(6, 7, 8)
        self.is_open = seed % 2 == 1 and not self.stateful
        x, self.before = self._grown(torch.randn(1, self.steps, 3), self.pick(0, 0, 1, 2))
        self.kind, self.packing = self.pick("GRU", "LSTM", "RNN"), self.pick("cat", "stack")
        options = {"num_layers": self.pick(1, 2), "bidirectional": self.random.random() < 0.2}
        self.cell = getattr(nn, self.kind)(x.shape[2], 4, batch_first=True, **options)
        x, state = self.cell(x)
        self.first_state = torch.zeros_like(self._packed(state))
        x, self.after = self._grown(x, self.pick(0, 1, 2, 3))
        self.ending = self.pick(
            lambda x: x,
            lambda x: x[:, -1],
            lambda x: x[:, 0],
            lambda x: x.mean(1),
            lambda x: x.amax(1),
            lambda x: x.flatten(1),
            lambda x: x.transpose(1, 2).flatten(1),
            lambda x: x.softmax(-1),
        )
        self.eval()

    def pick(self, *choices):
        return self.random.choice(choices)

    def forward(self, x, state=None):
        for step in self.before:
            x = step(x)
        if state is not None and self.kind == "LSTM":
            state = state.chunk(2) if self.packing == "cat" else (state[0], state[1])
        x, after = self.cell(x, state)
        for step in self.after:
            x = step(x)
        return (self.ending(x), self._packed(after)) if self.stateful else self.ending(x)

    def inputs(self, count, steps=None):
        generator = torch.Generator().manual_seed(0)
        return torch.randn((count, steps or self.steps, 3), generator=generator).numpy()

    def save(self, path):
        """As ONNX, with a batch of 1, 2 or any size, and one of several operator sets."""
        batch = 1 if self.stateful else self.pick(1, 2, None)
        x = torch.tensor(self.inputs(batch or 1))
        open_axes = {} if batch else {0: "sequences"}
        if self.is_open:
            open_axes[1] = "steps"
        torch.onnx.export(
            self,
            (x, self.first_state) if self.stateful else (x,),
            path,
            dynamo=False,
            opset_version=self.pick(11, 13, 17, 17),
            input_names=["x"],
            dynamic_axes={"x": open_axes},
        )

    @torch.no_grad()
    def outputs(self, x):
        x = torch.tensor(x)
        if not self.stateful:
            return self(x).numpy()
        state, outputs = self.first_state, []
        for call in x.split(1):
            y, state = self(call, state)
            outputs.append(y)
        return torch.cat(outputs).numpy()

    def _packed(self, state):
        return getattr(torch, self.packing)(state) if self.kind == "LSTM" else state

    def _grown(self, x, count):
        steps = []
        for _ in range(count):
            step = self._step(x.shape[2])
            try:
                x = step(x)
            except RuntimeError:  # the sequence is too short for it
                continue
            steps.append(step)
        return x, steps

    def _added(self, layer):
        self.parts.append(layer.eval())
        for tensor in layer.state_dict().values():
            tensor += (torch.rand(tensor.shape) / 4).to(tensor.dtype)
        return layer

    def _step(self, width):
        size, stride, pad, counted = (
            self.pick(*c) for c in ((2, 3), (1, 2), (0, 1), (True, False))
        )

        def over_time(function):
            return lambda x: function(x.transpose(1, 2)).transpose(1, 2)

        def skipping(layer):
            return lambda x: x * layer(x).sigmoid() + x

        return self.pick(
            lambda: self._added(nn.Linear(width, self.pick(2, 5))),
            lambda: self._added(nn.LayerNorm(width)),
            lambda: skipping(self._added(nn.Linear(width, width))),
            lambda: over_time(self._added(nn.BatchNorm1d(width))),
            lambda: over_time(self._added(nn.Conv1d(width, 3, size, stride, pad))),
            lambda: over_time(self._added(nn.Conv1d(width, 3, 3, padding="same", dilation=stride))),
            lambda: over_time(lambda x: F.avg_pool1d(x, size, stride, pad, False, counted)),
            lambda: over_time(lambda x: F.max_pool1d(x, size, stride, pad, ceil_mode=counted)),
            lambda: over_time(lambda x: F.pad(x, (size, pad))),
            lambda: self.pick(F.relu, F.hardsigmoid, F.leaky_relu, torch.tanh, F.gelu),
            lambda: self.pick(lambda x: 1 - x / 2, lambda x: x.flip(1), lambda x: x[..., :2]),
            lambda: self.pick(lambda x: (4 * x).int().float(), lambda x: x - x.mean(1, True)),
        )()
