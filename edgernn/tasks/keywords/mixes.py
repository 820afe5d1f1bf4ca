"""How often scenes hold each kind of piece, and how far they vary a word."""

from dataclasses import dataclass, replace

KEYWORD, OTHER_WORD, SPEECH, NOISE, PAUSE = range(5)  # the kinds of piece


@dataclass(frozen=True)
class Mix:
    odds: tuple[float, ...]  # of each kind of piece
    pace_spread: float  # the standard deviation of the logarithm of a piece's pace
    # Around a word within a sentence, as shares of its length. One under 0 takes off the word's
    # start or end, which people often swallow.
    close_gaps: tuple[float, float]
    hard_word_share: float  # of other words, which are drawn by how nearly they fired the network


RECORDED = Mix((0.33, 0.14, 0.42, 0.04, 0.07), 0.1, (0, 0.15), hard_word_share=0.7)
# Synthetic voices vary less than people do. The near misses that nearly fire are mostly as near to
# the phrase as a person with an accent is, so the network must not dwell on them.
TYPED = Mix(RECORDED.odds, 0.17, (-0.06, 0.12), hard_word_share=0.15)
# A single phrase has few clips. Heard more often, they are learned by heart.
ONE_PHRASE = replace(TYPED, odds=(0.1, 0.3, 0.49, 0.04, 0.07))
ODDS_WITHOUT_SPEECH = (0.4, 0.45, 0, 0.05, 0.1)
