"""Small PyTorch models, written as people write them, that together use every ONNX operator."""

import torch
from torch import nn

STEPS, FEATURES, VOCABULARY = 12, 3, 20
MODELS = {}


class Net(nn.Module):
    """`axes` is the order in which the model takes, and gives, (sequences, steps, features)."""

    def __init__(self, function, axes, layers):
        super().__init__()
        self.function, self.axes, self.layers = function, axes, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def model(layers, axes=(0, 1, 2)):
    def register(function):
        MODELS[function.__name__] = lambda: Net(function, axes, layers())

    return register


def build(name):
    torch.manual_seed(0)
    net = MODELS[name]().eval()
    for layer in net.layers:
        if isinstance(layer, nn.BatchNorm1d | nn.LayerNorm):
            for tensor in layer.state_dict().values():
                tensor += (torch.rand(tensor.shape) / 2).to(tensor.dtype)
    return net


def inputs_for(name, count, seed):
    generator = torch.Generator().manual_seed(seed)
    if "tokens" in name:
        return torch.randint(VOCABULARY, (count, STEPS), generator=generator)
    return torch.randn((count, STEPS, FEATURES), generator=generator)


@model(lambda: [nn.GRU(3, 8, num_layers=2, batch_first=True, dropout=0.2), nn.Linear(8, 2)])
def stacked_gru(x, gru, head):
    return head(gru(x)[0][:, -1])


@model(lambda: [nn.LSTM(3, 6, num_layers=2), nn.Linear(6, 4)], axes=(1, 0, 2))
def time_major_lstm(x, lstm, head):
    y, (h, c) = lstm(x)
    return torch.softmax(4 * head(y), -1), h[-1], c[0]


@model(lambda: [nn.RNN(3, 6, nonlinearity="relu", bias=False, batch_first=True), nn.Linear(6, 2)])
def plain_rnn(x, rnn, head):
    y = rnn((x - torch.tensor([1.0, 0.0, -1.0])) / 2)[0]
    return 1 - torch.sigmoid(4 * head(y.reshape(-1, 6))).reshape(x.shape[0], -1, 2)


@model(lambda: [nn.LSTM(3, 5, 2, bidirectional=True, batch_first=True), nn.Linear(10, 3)])
def both_ways(x, lstm, head):
    y, (h, _) = lstm(x)
    ends = torch.cat([y[:, -1, :5], y[:, 0, 5:]], 1)
    return head(torch.cat([h[-2], h[-1]], 1)), y.mean(1), y.amax(1), ends, y.flip(1)


@model(
    lambda: [
        nn.Conv1d(3, 6, 3, dilation=2),
        nn.BatchNorm1d(6),
        nn.GRU(6, 5, batch_first=True),
        nn.LayerNorm(5),
    ],
    axes=(0, 2, 1),
)
def causal_channels_first(x, convolution, norm, gru, layer_norm):
    x = norm(torch.relu(convolution(nn.functional.pad(x, (4, 0)))))
    return layer_norm(gru(nn.functional.max_pool1d(x, 2).transpose(1, 2))[1][0])


@model(lambda: [nn.GRU(3, 4, batch_first=True), nn.Conv1d(4, 5, 3, 2, 1), nn.Linear(15, 2)])
def flattened(x, gru, convolution, head):
    y = nn.functional.leaky_relu(convolution(gru(x)[0].permute(0, 2, 1)), 0.2)
    return head(nn.functional.avg_pool1d(y, 3, 2, 1).flatten(1))


@model(lambda: [nn.Embedding(VOCABULARY, 4), nn.GRU(4, 4, batch_first=True)], axes=(0, 1))
def tokens_with_a_skip(x, embedding, gru):
    x = embedding(x)
    return torch.tanh(gru(x)[0] + x) * nn.functional.hardsigmoid(x)


@model(lambda: [nn.GRU(3, 5, batch_first=True), nn.GRU(5, 5, batch_first=True), nn.Linear(5, 3)])
def encoder_decoder(x, encoder, decoder, head):
    h = encoder(x)[1]
    return head(decoder(h[0].unsqueeze(1).repeat(1, 4, 1), h)[0])
