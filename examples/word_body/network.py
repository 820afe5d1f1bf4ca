"""The word body in PyTorch, and the loss that teaches it to match tries."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from edgernn.graph.words import FRAME_SIZE, LEAD_STEPS, TAIL_STEPS

USUAL_FEATURE, FEATURE_SPREAD = 10.0, 6.0  # as the phoneme body was trained
NO_MATCH = -1e4
SHARPNESS = 25  # log odds for each unit of score
RIVALS = 160  # wrong pairs of a word and a scene that count in a batch


def other_gate_order(rows):
    """From Keras's order of a GRU's gates to PyTorch's, or back."""
    first, second, third = rows.chunk(3)
    return torch.cat([second, first, third])


def taps(x, count):
    padded = functional.pad(x, (0, 0, count - 1, 0))
    return torch.cat([padded[:, i : i + x.shape[1]] for i in range(count)], dim=2)


class WordBody(nn.Module):
    """A phoneme body's layers, and a projection of its last two."""

    def __init__(self, phoneme_body):
        super().__init__()
        with np.load(phoneme_body) as saved:
            w1, b1, w2, b2, from_x, from_h, biases = (
                torch.tensor(array, dtype=torch.float32) for array in list(saved.values())[:7]
            )
        filters, units = len(from_x), len(from_h)
        w1, w2 = w1.flatten(0, 1), w2.flatten(0, 1)  # the taps end to end, the oldest first
        self.conv_1, self.conv_2 = nn.Linear(*w1.shape), nn.Linear(*w2.shape)
        self.gru = nn.GRU(filters, units, batch_first=True)
        self.projection = nn.Linear(filters + units, FRAME_SIZE)
        start = [w1.T, b1, w2.T, b2, from_x.T, from_h.T, *biases]
        layers = (self.conv_1, self.conv_2, self.gru)
        with torch.no_grad():
            for parameter, value in zip(nn.ModuleList(layers).parameters(), start, strict=True):
                parameter.copy_(other_gate_order(value) if len(value) == 3 * units else value)

    def hidden(self, steps):
        x = (taps(steps, 2) - USUAL_FEATURE) / FEATURE_SPREAD
        x = self.conv_2(taps(self.conv_1(x).relu(), 3)).relu()
        return torch.cat([x, self.gru(x)[0]], dim=2)

    def forward(self, steps):
        return self.projection(functional.dropout(self.hidden(steps), 0.05, self.training))

    @torch.no_grad()
    def whiten(self, steps):
        """Starts the projection as the principal components of these scenes."""
        hidden = self.hidden(steps).flatten(0, 1)
        spread = hidden.std(dim=0) + 0.1
        variances, axes = torch.linalg.eigh((hidden / spread).T.cov())
        weights = (axes / variances.clamp(1e-6).sqrt()).T[-FRAME_SIZE:] / spread
        self.projection.weight.copy_(weights)
        self.projection.bias.copy_(-weights @ hidden.mean(dim=0))


def match_scores(likeness, lengths):
    """From (template frames, pairs, steps) to (pairs, steps), as edgernn/signal/words.py warps."""
    likeness = likeness.unbind()
    sums, late = [likeness[0]], []  # late[i] is sums[i] a step later
    for i in range(1, len(likeness)):
        shifted = functional.pad(sums[-1], (2, 0))
        late.append(shifted[:, 1:-1])
        two_at_once = likeness[i - 1] + late[-2] if i > 1 else likeness[0]
        sums.append(likeness[i] + late[-1].maximum(shifted[:, :-2]).maximum(two_at_once))
    return torch.stack(sums)[lengths - 1, torch.arange(len(lengths))] / lengths[:, None]


def chance_scores(templates, lengths):
    """How well other speech matches each template, less a constant: more if short or steady."""
    is_inside = torch.arange(1, templates.shape[1]) < lengths[:, None]
    steadiness = ((templates[:, 1:] * templates[:, :-1]).sum(dim=2) * is_inside).sum(dim=1)
    return 1.1 / lengths.sqrt() + 0.3 * steadiness / (lengths - 1)


def loss(body, scenes):
    """Each word's tries must outscore all the batch's wrong matches, so one margin suits all."""
    words, features = len(scenes.holds), torch.tensor(scenes.features)
    frames = functional.normalize(body(features.reshape(len(features), -1, 64)), dim=2)
    first, end = torch.tensor(scenes.spans).T
    lengths = (end - first)[:words] + TAIL_STEPS - LEAD_STEPS
    places = (first[:words, None] + LEAD_STEPS + torch.arange(lengths.max())).clamp(max=47)
    templates, heard = frames[torch.arange(words)[:, None], places], frames[words:]
    chance = chance_scores(templates, lengths)

    def margins(word, scene):
        likeness = torch.einsum("pid,ptd->ipt", templates[word], heard[scene]).contiguous()
        return SHARPNESS * (match_scores(likeness, lengths[word]) - chance[word, None])

    with torch.no_grad():  # a rough match picks the wrong pairs that are worth warping
        likeness = torch.einsum("wid,std->wsit", templates, heard).amax(dim=3)
        is_inside = torch.arange(templates.shape[1]) < lengths[:, None]
        rough = (likeness * is_inside[:, None]).sum(dim=2) / lengths[:, None] - chance[:, None]
        rough[torch.tensor(scenes.holds[:, words:])] = NO_MATCH
        word, scene = torch.unravel_index(rough.flatten().topk(RIVALS).indices, rough.shape)
    tries = torch.arange(2 * words)
    scores = margins(torch.cat([tries % words, word]), torch.cat([tries, scene]))
    lateness = torch.arange(frames.shape[1]) - end[words + tries, None] - TAIL_STEPS + 1
    right = scores[tries].where(lateness.abs() <= 3, NO_MATCH).amax(dim=1)
    wrong = scores[len(tries) :].amax(dim=1).logsumexp(dim=0)
    return functional.softplus(wrong - right).mean()
